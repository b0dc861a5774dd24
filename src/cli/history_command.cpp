#include <algorithm>
#include <filesystem>

#include "base/format.hpp"
#include "cli/export_output.hpp"
#include "cli/inputs.hpp"
#include "cli/live.hpp"
#include "cli/program.hpp"
#include "render/history_format.hpp"
#include "render/history_steps.hpp"
#include "store/changes.hpp"

namespace gpuwhy {
namespace {

using Rows = HistoryView::Rows;
enum class Form { table, csv, json };

constexpr std::int64_t kDemoNs = 30 * kNsPerSecond;

Status check_combination(const Arguments& arguments) {
  constexpr std::pair<const char*, const char*> kClashes[] = {
      {"--csv", "--json"},     {"--events", "--processes"}, {"--events", "--metrics"},
      {"--events", "--step"},  {"--demo", "--since"},       {"--demo", "--until"},
      {"--demo", "--columns"}, {"--demo", "--date-order"},  {"--demo", "--data-dir"}};
  for (const auto& [one, other] : kClashes) {
    if (arguments.has(one) && arguments.has(other))
      return wrong_call(strf("{} does not go with {}", other, one));
  }
  if (!arguments.operands.empty() && arguments.has("--demo"))
    return wrong_call("--demo does not go with a FILE");
  std::error_code unused;
  if (!arguments.operands.empty() &&
      std::filesystem::equivalent(arguments.operands[0], arguments.text("--output").value_or(""), unused))
    return wrong_call(strf("-o names the input, {}; choose another file", arguments.operands[0]));
  return Ok{};
}

Form form_from(const Arguments& arguments) {
  if (arguments.has("--csv")) return Form::csv;
  const std::string path = arguments.text("--output").value_or("");
  if (arguments.has("--json") || path.ends_with(".json") || path.ends_with(".jsonl")) return Form::json;
  return path.ends_with(".csv") ? Form::csv : Form::table;
}

Result<Input> open_demo(const Arguments& arguments) {
  const auto interval_ns = arguments.duration_ns("--interval", 100 * kNsPerMs);
  if (!interval_ns) return interval_ns.error();
  auto options = live_options(arguments);
  if (!options) return options.error();
  fast_forward_demo(arguments, kDemoNs, *options);
  return Input{"the simulated node",
               std::make_unique<LiveSource>(std::move(*options),
                                            Schedule{interval_ns->value_or(kNsPerSecond), kDemoNs})};
}

struct Printed {
  bool anything = false;
  bool saw_instances = false;
};

// A recording has its events already. Its first frame tells which cards --gpu names.
Result<Printed> print_recorded_events(const Input& input, bool all_cards, HistoryFormat& format,
                                      ExportOutput& output) {
  const auto events = input.recording->events(input.range);
  if (!events) return events.error();
  const auto any_frames = input.recording->frames();
  const auto first = (all_cards ? any_frames : input.frames)->next();
  if (!first) return first.error();
  const Frame frame = *first != nullptr ? **first : Frame();
  Printed printed;
  std::string text;
  format.begin(text);
  for (const Event& event : *events) {
    if (event.gpu && !all_cards && std::ranges::count(frame.gpus, *event.gpu, &Gpu::index) == 0) continue;
    format.add(event, frame.simulated, text);
    printed.anything = true;
  }
  const Status written = output.write(text);
  return written ? Result<Printed>(printed) : written.error();
}

Result<Printed> print_frames(FrameSource& frames, Rows rows, HistoryFormat& format, ExportOutput& output) {
  Printed printed;
  ChangeWatcher changes;
  std::string text;
  format.begin(text);
  for (;;) {
    const auto frame = frames.next();
    if (!frame) return frame.error();
    if (*frame == nullptr) break;
    const std::size_t size_before = text.size();
    format.add(**frame, text);
    if (rows == Rows::events) {
      for (const Event& event : changes.observe(**frame)) format.add(event, (*frame)->simulated, text);
    }
    printed.anything = printed.anything || text.size() > size_before;
    for (const Gpu& gpu : (*frame)->gpus)
      printed.saw_instances = printed.saw_instances || !gpu.instances.empty();
    // At once, since the input may be a pipe from a tool that is still running.
    if (const Status written = output.write(text); !written) return written.error();
    text.clear();
  }
  const Status written = output.write(text);
  return written ? Result<Printed>(printed) : written.error();
}

Result<int> history(const Arguments& arguments) {
  if (const Status checked = check_combination(arguments); !checked) return checked.error();
  const auto step_ns = arguments.duration_ns("--step", kNsPerMs);
  if (!step_ns) return step_ns.error();
  HistoryView view{.rows = arguments.has("--events")      ? Rows::events
                           : arguments.has("--processes") ? Rows::processes
                                                          : Rows::cards,
                   .instances = arguments.has("--instances"),
                   .whole_seconds = *step_ns && **step_ns % kNsPerSecond == 0};
  if (const auto list = arguments.text("--metrics")) {
    if (const Status chosen = view.choose_metrics(*list); !chosen) return chosen.error();
  }
  const std::string path = arguments.text("--output").value_or("-");
  // Before a pipe is read, since what it has given cannot be had again.
  if (const Status free = path == "-" ? Ok{} : check_output_file(path, arguments.has("--force")); !free)
    return free.error();
  const Shown shown = path == "-" ? Shown::row_by_row : Shown::at_the_end;
  auto input = arguments.has("--demo")      ? open_demo(arguments)
               : arguments.operands.empty() ? open_agent_input(arguments)
                                            : open_input(arguments.operands[0], arguments, shown);
  if (!input) return input.error();
  if (input->recording && (*step_ns || view.rows == Rows::events)) input->recording->use_rollups();
  if (*step_ns) input->frames = in_steps(std::move(input->frames), **step_ns);
  ExportOutput output;
  if (path != "-") {
    if (const Status opened = output.open(path, arguments.has("--force"), input->piped); !opened)
      return opened.error();
  }

  const Form form = form_from(arguments);
  const Terminal terminal = output.is_file() ? Terminal{.unicode = true} : describe_terminal(Stream::out);
  const auto format = form == Form::csv    ? history_csv(view)
                      : form == Form::json ? history_json(view)
                                           : history_table(view, *input->frames, terminal);
  const auto printed = view.rows == Rows::events && input->recording
                           ? print_recorded_events(*input, !arguments.has("--gpu"), *format, output)
                           : print_frames(*input->frames, view.rows, *format, output);
  for (const std::string& note : input->frames->notes()) {
    if (printed || printed.error().message.find(note) == std::string::npos) tell(note);
  }
  if (!printed) return printed.error();
  if (!printed->anything) {
    if (view.rows == Rows::cards) return Error{strf("{} holds no readings", input->name)};
    tell(
        strf("{} lists no {} in that time", input->name, view.rows == Rows::events ? "events" : "processes"));
  }
  if (form != Form::table && input->frames->timing() != FrameSource::Timing::dated)
    tell(strf("{} has no dates, so those in the output are made up", input->name));
  if (form == Form::csv && view.rows == Rows::cards && printed->saw_instances && !view.instances)
    tell("MIG instances are left out; --instances adds their rows");
  const Status finished = output.finish();
  return finished ? Result<int>(0) : finished.error();
}

}  // namespace

Command history_command() {
  Command command{
      .name = "history",
      .operands = {"[FILE]", 0, 1},
      .options = {{"--metrics", "NAMES", "only these, such as power_watts,host_cpu_busy_ratio"},
                  {"--step", "T", "one row for each such time, with means"},
                  {"--processes", "", "rows for processes rather than cards"},
                  {"--events", "", "what happened: cards' states, processes that came and went"},
                  {"--csv", "", "print CSV"},
                  {"--instances", "", "in CSV, add rows for MIG instances"},
                  {"--json", "", "print JSON, one object a line"},
                  {"--output", "FILE", "write to this file; a name in .csv or .json chooses that form", 'o'},
                  {"--force", "", "replace the file if it exists"},
                  kAgentDirOption,
                  kGpuOption,
                  kDemoOption},
      .examples = {"gpuwhy history --since 1d --step 1h", "gpuwhy history night.gpuwhy --step 10m",
                   "gpuwhy history night.gpuwhy --since 03:00 --events",
                   "gpuwhy history dmon.log -o tidy.csv", "gpuwhy history --demo --step 10s"},
      .run = history};
  const std::vector<Option> more = input_options();
  command.options.insert(command.options.end(), more.begin(), more.end());
  return command;
}

}  // namespace gpuwhy
