#include "base/system.hpp"
#include "base/waiting.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <clocale>
#include <cstdio>
#include <cwchar>

#include "base/safe_text.hpp"

namespace gpuwhy {
namespace {

// Whether another program decides when it takes more. Our own sockets carry messages that must stay whole.
bool can_stall(int fd) {
  struct stat status{};
  return fd == STDOUT_FILENO || fd == STDERR_FILENO ||
         (fstat(fd, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode)));
}

}  // namespace

Descriptor open_for_reading(const std::string& path) {
  return Descriptor(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                : open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
}

std::optional<std::string> read_link(const std::string& path) {
  char target[PATH_MAX];
  const ssize_t size = readlink(path.c_str(), target, sizeof target);
  if (size < 0) return std::nullopt;
  return std::string(target, static_cast<std::size_t>(size));
}

bool write_all(int fd, std::string_view bytes) {
  constexpr int kPatienceMs = 3000;
  while (!bytes.empty()) {
    std::size_t size = bytes.size();
    // A reader that has stalled must not keep a command that was told to stop from ending.
    if (stop_requested() && can_stall(fd)) {
      pollfd writable{fd, POLLOUT, 0};
      if (poll(&writable, 1, kPatienceMs) <= 0) {
        errno = EINTR;
        return false;
      }
      size = std::min<std::size_t>(size, PIPE_BUF);
    }
    const ssize_t written = write(fd, bytes.data(), size);
    if (written >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {  // Whoever shares the descriptor made it non-blocking.
      pollfd writable{fd, POLLOUT, 0};
      poll(&writable, 1, kPatienceMs);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

bool flush_to_disk(int fd) { return fsync(fd) == 0; }

bool replace_file(const std::string& from, const std::string& to) {
  return std::rename(from.c_str(), to.c_str()) == 0;
}

bool may_create_in(const std::string& folder) { return access(folder.c_str(), W_OK | X_OK) == 0; }

std::string own_executable() { return read_link("/proc/self/exe").value_or(""); }

std::string system_host_name() {
  char name[256] = {};
  gethostname(name, sizeof name - 1);
  return name;
}

int replace_process(const std::string& path, char** argv) {
  execv(path.c_str(), argv);
  return errno;
}

int columns_of(char32_t character) {
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  if (utf8 == nullptr) return character == kReplacementCharacter ? 1 : 2;  // Too wide never overflows a line.
  const locale_t before = uselocale(utf8);
  const int width = wcwidth(static_cast<wchar_t>(character));
  uselocale(before);
  return width < 0 ? 2 : width;
}

std::size_t send_some(int fd, std::string_view bytes) {
  for (;;) {
    const ssize_t sent = send(fd, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent >= 0) return static_cast<std::size_t>(sent);
    if (errno != EINTR) return 0;
  }
}

std::optional<std::size_t> receive_some(int fd, std::span<char> room, bool wait) {
  for (;;) {
    const ssize_t got = recv(fd, room.data(), room.size(), wait ? 0 : MSG_DONTWAIT);
    if (got >= 0) return static_cast<std::size_t>(got);
    if (errno == EAGAIN) return std::nullopt;
    if (errno != EINTR) return 0;
  }
}

}  // namespace gpuwhy
