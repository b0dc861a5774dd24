#pragma once

#include <string>
#include <string_view>

#include "base/files.hpp"
#include "base/result.hpp"

namespace gpuwhy {

// Fails where OutputFile::open() would: for a file that exists, unless forced, and for a folder that is
// missing or closed to us. It creates nothing, so that it can run before a long job.
Status check_output_file(const std::string& path, bool force);

// Whether two paths name one file, which need not exist yet. Devices and pipes may be shared, and never do.
bool same_file(const std::string& path, const std::string& other);

// A regular file appears whole, at finish(), or not at all, and an old one survives a failure. A device or
// pipe is just written.
class OutputFile {
 public:
  OutputFile() = default;
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  Status open(const std::string& path, bool force);
  bool is_open() const { return static_cast<bool>(file_); }
  bool has_draft() const { return !draft_.empty(); }
  Status write(std::string_view text);
  Status finish();

 private:
  Descriptor file_;
  std::string path_;
  std::string draft_;  // Empty for a device or pipe.
};

Status write_output_file(const std::string& path, std::string_view content, bool force);

}  // namespace gpuwhy
