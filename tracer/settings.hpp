// What the recorder tells the tracer, through the traced program's environment, and how the two meet.
//
// The tracer connects to an abstract Unix socket and sends the secret. Then it sends blocks, each after its
// length as four bytes. The recorder asks for the last records by shutting its own direction down.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <cinttypes>
#include <cstddef>
#include <cstdio>
#include <optional>
#include <string>

namespace gpuwhy::tracer {

constexpr const char* kSettingsVariable = "GPUWHY_TRACER";
constexpr const char* kCuptiVariable = "GPUWHY_CUPTI";             // The one libcupti to use.
constexpr const char* kProgramVariable = "GPUWHY_TRACER_PROGRAM";  // One may be installed near it.

struct Settings {
  std::uint64_t address = 0;
  std::uint64_t secret = 0;  // Anyone on the host can see the address.
  std::uint32_t kinds = 0;
  std::int64_t start_ns = 0;  // Since the Unix epoch.
  std::int64_t stop_ns = INT64_MAX;
  std::int64_t flush_ns = 500'000'000;
  std::uint64_t buffer_bytes = std::uint64_t{64} << 20U;

  std::string to_text() const {
    using std::to_string;
    return to_string(address) + ' ' + to_string(secret) + ' ' + to_string(kinds) + ' ' + to_string(start_ns) +
           ' ' + to_string(stop_ns) + ' ' + to_string(flush_ns) + ' ' + to_string(buffer_bytes);
  }

  static std::optional<Settings> from_text(const char* text) {
    Settings s;
    if (text == nullptr ||
        // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): to_text() wrote it.
        std::sscanf(text, "%" SCNu64 " %" SCNu64 " %" SCNu32 " %" SCNd64 " %" SCNd64 " %" SCNd64 " %" SCNu64,
                    &s.address, &s.secret, &s.kinds, &s.start_ns, &s.stop_ns, &s.flush_ns,
                    &s.buffer_bytes) != 7) {
      return std::nullopt;
    }
    return s;
  }

  // Calls bind() or connect().
  int reach(int socket, int (*call)(int, const sockaddr*, socklen_t)) const {
    sockaddr_un where{.sun_family = AF_UNIX};
    const std::string name = "gpuwhy-trace-" + std::to_string(address);
    name.copy(where.sun_path + 1, name.size());
    return call(socket, reinterpret_cast<const sockaddr*>(&where),
                static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size()));
  }
};

}  // namespace gpuwhy::tracer
