#pragma once

#include <string>
#include <string_view>

#include "base/output_file.hpp"

namespace gpuwhy {

// Standard output, or the file of -o, a piece at a time: an export can be larger than memory.
class ExportOutput {
 public:
  // Ctrl-C discards the file, unless it is the usual way to end the input.
  Status open(const std::string& path, bool force, bool stop_ends_input);
  bool is_file() const { return file_.is_open(); }
  Status write(std::string_view text);
  Status finish() { return file_.finish(); }

 private:
  OutputFile file_;
  std::string path_;
  bool stop_ends_input_ = false;
};

}  // namespace gpuwhy
