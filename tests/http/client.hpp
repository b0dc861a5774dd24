// A client that sends exactly the bytes that it is given, to a server that the test has started.
#pragma once

#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <openssl/ssl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <zlib.h>

#include <array>
#include <csignal>
#include <stdexcept>

#include "base/files.hpp"
#include "base/format.hpp"
#include "http/server.hpp"

namespace gpuwhy::http {

using testing::HasSubstr;

struct Received {
  int status = 0;  // 0: the connection ended first.
  std::string head;
  std::string body;
  bool whole = false;
};

class RawClient {
 public:
  explicit RawClient(const Server& server) : socket_(socket(AF_INET, SOCK_STREAM, 0)) {
    const std::string url = server.url();
    sockaddr_in place{};
    place.sin_family = AF_INET;
    place.sin_port = htons(static_cast<std::uint16_t>(std::stoi(url.substr(url.rfind(':') + 1))));
    place.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    connect_to(place);
  }
  explicit RawClient(const std::string& path) : socket_(socket(AF_UNIX, SOCK_STREAM, 0)) {
    sockaddr_un place{};
    place.sun_family = AF_UNIX;
    path.copy(place.sun_path, sizeof place.sun_path - 1);
    connect_to(place);
  }

  // Trusts only `authority`. `identity` holds a certificate and its key.
  bool start_tls(const std::string& authority, const std::string& identity = {}) {
    const std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
    SSL_CTX_load_verify_locations(context.get(), authority.c_str(), nullptr);
    SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
    if (!identity.empty()) {
      SSL_CTX_use_certificate_chain_file(context.get(), identity.c_str());
      SSL_CTX_use_PrivateKey_file(context.get(), identity.c_str(), SSL_FILETYPE_PEM);
    }
    tls_.reset(SSL_new(context.get()), SSL_free);
    SSL_set_fd(tls_.get(), socket_.get());
    return SSL_connect(tls_.get()) == 1;
  }

  bool send(std::string_view bytes) {
    if (tls_) return SSL_write(tls_.get(), bytes.data(), static_cast<int>(bytes.size())) > 0;
    return write_all(socket_.get(), bytes);
  }

  Received ask(std::string_view bytes) {
    send(bytes);
    return receive();
  }
  Received get(std::string_view target, std::string_view headers = {}) {
    return ask(strf("GET {} HTTP/1.1\r\nHost: localhost\r\n{}\r\n", target, headers));
  }

  Received receive_head() {
    Received answer{.head = until("\r\n\r\n")};
    if (!answer.head.empty()) answer.status = std::stoi(answer.head.substr(9));
    return answer;
  }

  Received receive() {
    Received answer = receive_head();
    if (const std::size_t at = answer.head.find("Content-Length: "); at != std::string::npos) {
      const std::size_t size = std::stoul(answer.head.substr(at + 16));
      answer.body = take(size);
      answer.whole = answer.body.size() == size;
    } else if (answer.head.find("chunked") != std::string::npos) {
      std::optional<std::string> piece;
      while ((piece = chunk()) && !piece->empty()) answer.body += *piece;
      answer.whole = piece.has_value();
    } else {
      answer.body = take(std::string::npos);
    }
    return answer;
  }

  std::optional<std::string> chunk() {
    const std::string line = until("\r\n");
    if (line.empty()) return std::nullopt;
    std::string piece = take(std::stoul(line, nullptr, 16));
    if (take(2) != "\r\n") return std::nullopt;
    return piece;
  }

  bool has_ended() { return take(1).empty(); }

 private:
  template <typename Address>
  void connect_to(const Address& place) {
    std::ignore = std::signal(SIGPIPE, SIG_IGN);
    const timeval patience{.tv_sec = 60, .tv_usec = 0};
    setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    if (connect(socket_.get(), reinterpret_cast<const sockaddr*>(&place), sizeof place) != 0) {
      throw std::runtime_error("cannot connect");
    }
  }

  bool fill() {
    std::array<char, 16384> bytes{};
    errno = 0;
    const ssize_t size = tls_ ? SSL_read(tls_.get(), bytes.data(), bytes.size())
                              : recv(socket_.get(), bytes.data(), bytes.size(), 0);
    if (size <= 0 && errno == EAGAIN) throw std::runtime_error("the server neither answers nor closes");
    if (size > 0) unread_.append(bytes.data(), static_cast<std::size_t>(size));
    return size > 0;
  }

  std::string take(std::size_t size) {
    while (unread_.size() < size && fill()) {
    }
    std::string bytes = unread_.substr(0, size);
    unread_.erase(0, size);
    return bytes;
  }

  std::string until(std::string_view end) {
    while (unread_.find(end) == std::string::npos) {
      if (!fill()) return {};
    }
    return take(unread_.find(end) + end.size());
  }

  Descriptor socket_;
  std::shared_ptr<SSL> tls_;
  std::string unread_;
};

// With /open, /closed and /echo*, after `routes`.
inline std::unique_ptr<Server> started(ServerOptions options = {}, const std::vector<Route>& routes = {}) {
  if (options.address.empty()) options.address = "127.0.0.1:0";
  auto server = Server::open(std::move(options));
  if (!server) throw std::runtime_error(server.error().message);
  const Handler token = [](const Request& request) {
    return text_response(200, request.has_token ? "yes" : "no");
  };
  for (const Route& route : routes) (*server)->add(route);
  (*server)->add({.path = "/open", .handler = token, .open = true});
  (*server)->add({.path = "/closed", .handler = token});
  (*server)->add({.path = "/echo*", .handler = [](const Request& request) {
                    std::string text = request.path;
                    for (const auto& [name, value] : request.query) text += strf(" {}={}", name, value);
                    return text_response(200, text);
                  }});
  (*server)->start();
  return std::move(*server);
}

inline std::string gunzip(std::string packed) {
  std::string plain(std::size_t{8} << 20U, '\0');
  z_stream stream{};
  inflateInit2(&stream, 15 + 16);
  stream.next_in = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_in = static_cast<uInt>(packed.size());
  stream.next_out = reinterpret_cast<Bytef*>(plain.data());
  stream.avail_out = static_cast<uInt>(plain.size());
  plain.resize(inflate(&stream, Z_FINISH) == Z_STREAM_END ? stream.total_out : 0);
  inflateEnd(&stream);
  return plain;
}

}  // namespace gpuwhy::http
