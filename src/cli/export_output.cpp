#include "cli/export_output.hpp"

#include "base/format.hpp"
#include "base/terminal.hpp"
#include "base/waiting.hpp"

namespace gpuwhy {

Status ExportOutput::open(const std::string& path, bool force, bool stop_ends_input) {
  stop_ends_input_ = stop_ends_input;
  path_ = path;
  Status opened = file_.open(path, force);
  // They would end the program with a half-written draft still there.
  if (file_.has_draft()) catch_stop_signals();
  return opened;
}

Status ExportOutput::write(std::string_view text) {
  if (!is_file()) return print(text);
  if (stop_requested() && !stop_ends_input_) return Error{strf("interrupted, so {} was not written", path_)};
  return file_.write(text);
}

}  // namespace gpuwhy
