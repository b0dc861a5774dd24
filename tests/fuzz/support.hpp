#pragma once

#include <sys/mman.h>

#include <cstdlib>

#include "base/files.hpp"
#include "base/format.hpp"

namespace gpuwhy::fuzz {

class MemoryFile {
 public:
  explicit MemoryFile(std::string_view bytes) {
    if (!write_all(file_.get(), bytes)) std::abort();
  }
  const Descriptor& file() const { return file_; }
  std::string path() const { return strf("/proc/self/fd/{}", file_.get()); }

 private:
  Descriptor file_{memfd_create("case", MFD_CLOEXEC)};
};

// Whatever a file held, text without colour has no control character but the line feed.
inline void require_plain(std::string_view text) {
  for (const char byte : text) {
    if (static_cast<unsigned char>(byte) < ' ' && byte != '\n') std::abort();
  }
}

}  // namespace gpuwhy::fuzz
