// Files as input: recordings and other tools' logs, narrowed by --gpu, --since and --until.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/command.hpp"
#include "diagnosis/report.hpp"
#include "model/frame_source.hpp"
#include "store/reader.hpp"

namespace gpuwhy {

// The options that choose a part of the agent's history, for a command that was given no FILE.
inline bool names_agent_history(const Arguments& arguments) {
  return arguments.has("--since") || arguments.has("--until") || arguments.has(kAgentDirOption.name);
}

// --since, --until, --columns, --date-order and --interval.
std::vector<Option> input_options();

struct Input {
  std::string name;                     // The path, or "standard input".
  std::unique_ptr<FrameSource> frames;  // It ends with an error if the filters leave nothing.
  std::shared_ptr<Archive> recording;   // Empty for a log.
  TimeRange range;                      // Of a recording: what --since and --until came to.
  bool piped =
      false;  // A log from a pipe. Unless it is for a screen, Ctrl-C ends its frames and not the program.
};

// When a command shows what it reads. That decides how it waits for a pipe, which may never end.
enum class Shown : std::uint8_t { at_the_end, row_by_row, on_a_screen };

Result<Input> open_input(const std::string& path, const Arguments& arguments,
                         Shown shown = Shown::at_the_end);

// The same from the agent's history. Without --since it is the last hour, unless --events asks for events.
Result<Input> open_agent_input(const Arguments& arguments);

// These read to the end.
Result<ReportInput> load_report_input(const Result<Input>& input, const Arguments& arguments);
Result<ReportInput> load_report_input(const std::string& path, const Arguments& arguments);

}  // namespace gpuwhy
