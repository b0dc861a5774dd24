// Small files and folders, read with as few system calls as /proc and /sys allow.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpuwhy {

// An owned file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

// On failure each of these leaves the cause in errno. A file longer than `max_bytes` is cut there, silently.
std::optional<std::string> read_file(const std::string& path, std::size_t max_bytes = std::size_t{1} << 22U);
std::optional<std::string> read_link(const std::string& path);
std::optional<std::vector<std::string>> list_folder(const std::string& path);  // Names, in no order.
bool path_exists(const std::string& path);
bool write_all(int fd, std::string_view bytes);

std::string error_text(int error_number);

// The variable's value, or `fallback` when it is unset or empty.
std::string environment(const char* name, std::string_view fallback = {});

// Where /proc and /sys are mounted.
struct SystemRoots {
  std::string proc = environment("GPUWHY_PROCFS", "/proc");
  std::string sys = environment("GPUWHY_SYSFS", "/sys");
};

std::string host_name();

// A file that is installed with this program: beside the executable in a build folder, or under
// ../lib/gpuwhy from it.
std::optional<std::string> find_companion(std::string_view relative_path);

// Becomes that program. Returns only on failure, with the error's number.
int replace_process(const std::string& path, char** argv);

}  // namespace gpuwhy
