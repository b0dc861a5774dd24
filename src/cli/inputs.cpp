#include "cli/inputs.hpp"

#include <algorithm>

#include "agent/client.hpp"
#include "base/calendar.hpp"
#include "base/format.hpp"
#include "base/terminal.hpp"
#include "base/text.hpp"
#include "base/time_of_day.hpp"
#include "base/waiting.hpp"
#include "cli/live.hpp"
#include "diagnosis/window.hpp"
#include "job/facts.hpp"
#include "logs/byte_source.hpp"
#include "logs/open_log.hpp"

namespace gpuwhy {
namespace {

constexpr std::int64_t kHourNs = 3600 * kNsPerSecond;

// A bare time of day means the last such time up to `anchor_ns`; other forms count from now.
Result<TimeRange> range_from(const Arguments& arguments, std::int64_t anchor_ns) {
  TimeRange range;
  for (const auto& [option, bound] : {std::pair{"--until", &range.until_ns}, {"--since", &range.since_ns}}) {
    const auto text = arguments.text(option);
    if (!text) continue;
    const auto moment = parse_moment(
        *text, is_time_of_day(*text) ? std::min(anchor_ns, range.until_ns) : system_clock().wall_ns());
    if (!moment) return wrong_call(strf("{}: {}", option, moment.error().message));
    *bound = *moment;
  }
  if (range.since_ns > range.until_ns) return wrong_call("--since is after --until");
  return range;
}

// A time of day is its last in the recording. It may also lie shortly after the end, unless the part would
// then be empty while that of the day before is there: at 21:30, "--since 22:00" means last night.
Result<TimeRange> range_within(const Arguments& arguments, TimeRange span) {
  auto range = range_from(arguments, span.until_ns + kHourNs);
  if (!range || range->since_ns <= span.until_ns) return range;
  auto earlier = range_from(arguments, span.until_ns);
  const bool is_there =
      earlier && (arguments.has("--until") ? earlier->until_ns : earlier->since_ns) >= span.since_ns;
  return is_there ? earlier : range;
}

Result<LogOptions> log_options_from(const Arguments& arguments) {
  LogOptions options;
  if (const auto columns = arguments.text("--columns")) {
    for (const std::string_view name : split(*columns, ',')) options.columns.emplace_back(trim(name));
  }
  const auto interval_ns = arguments.duration_ns("--interval");
  if (!interval_ns) return interval_ns.error();
  options.interval_ns = *interval_ns;
  if (const auto order = arguments.text("--date-order")) {
    if (order != "dmy" && order != "mdy")
      return wrong_call(strf("--date-order: '{}' is neither dmy nor mdy", *order));
    options.date_order = order == "dmy" ? DateOrder::dmy : DateOrder::mdy;
  }
  return options;
}

void tell_of_waiting(const std::string& name, Shown shown) {
  if (!describe_terminal(Stream::err).interactive) return;
  switch (shown) {
    case Shown::at_the_end:
      return tell(strf("reading {} until it ends; Ctrl-C goes on with what has come", name));
    case Shown::row_by_row: return tell(strf("reading {}; rows follow after the first samples", name));
    case Shown::on_a_screen:
      return tell(
          strf("waiting for the end of {}: top replays a log. To follow one, use 'gpuwhy history'", name));
  }
}

class Filter final : public FrameSource {
 public:
  // Without `range`, it is worked out at the first frame, since a log's end is not known in advance.
  Filter(std::unique_ptr<FrameSource> source, std::string name, GpuSelection selection, Arguments arguments,
         std::optional<TimeRange> range)
      : source_(std::move(source)),
        name_(std::move(name)),
        selection_(std::move(selection)),
        arguments_(std::move(arguments)),
        range_(range) {}

  Result<const Frame*> next() override {
    for (;;) {
      auto next = source_->next();
      if (!next) return next;
      if (*next == nullptr) return at_end();
      const Frame& frame = **next;
      if (!range_) {
        // So a time of day is its first in the log, or lies shortly before the log begins.
        const auto range = range_from(arguments_, frame.time_ns + 20 * kHourNs);
        if (!range) return range.error();
        range_ = *range;
      }
      if (!seen_) seen_ = TimeRange{frame.time_ns, frame.time_ns};
      seen_->until_ns = frame.time_ns;
      if (frame.time_ns < range_->since_ns || frame.time_ns > range_->until_ns) continue;
      passed_any_ = true;
      if (selection_.empty()) return next;
      if (narrow(frame)) return &narrowed_;
    }
  }
  std::string description() const override { return source_->description(); }
  std::vector<std::string> notes() const override { return source_->notes(); }
  Timing timing() const override {
    const Timing timing = source_->timing();
    return timing == Timing::assumed && arguments_.has("--interval") ? Timing::elapsed : timing;
  }

  void set_span(std::optional<TimeRange> span) { span_ = span; }

 private:
  bool narrow(const Frame& frame) {
    narrowed_ = {frame.time_ns, frame.interval_ns, frame.simulated, frame.host};
    for (const Gpu& gpu : frame.gpus) {
      if (std::ranges::count(cards_, gpu.index, &Gpu::index) == 0)
        cards_.push_back({.index = gpu.index, .uuid = gpu.uuid});
      if (selection_.includes(gpu)) narrowed_.gpus.push_back(gpu);
    }
    return !narrowed_.gpus.empty();
  }

  Result<const Frame*> at_end() const {
    if (const auto span = span_ ? span_ : seen_; span && !passed_any_) {
      // A recording's notes say whether frames of that time were deleted.
      const std::string why = span_ ? join(notes(), "; ") : "";
      return Error{strf("{} has no readings in that time; it runs from {} to {}{}{}", name_,
                        format_local(span->since_ns), format_local(span->until_ns),
                        why.empty() ? "" : ", but ", why)};
    }
    if (const Status named = cards_.empty() ? Ok{} : selection_.check(cards_); !named) return named.error();
    return nullptr;
  }

  std::unique_ptr<FrameSource> source_;
  std::string name_;
  GpuSelection selection_;
  Arguments arguments_;
  std::optional<TimeRange> range_;
  std::optional<TimeRange> span_;  // Of the whole file, where that is known.
  std::optional<TimeRange> seen_;
  bool passed_any_ = false;
  std::vector<Gpu> cards_;
  Frame narrowed_;
};

Result<Input> open_archive(std::string name, std::shared_ptr<Archive> archive, const Arguments& arguments,
                           std::optional<std::int64_t> usual_length_ns) {
  auto selection = selection_from(arguments);
  if (!selection) return selection.error();
  const auto span = archive->span();
  if (!span) return span.error();
  auto range = range_within(arguments, span->value_or(TimeRange{0, 0}));
  if (!range) return range.error();
  if (*span && usual_length_ns && !arguments.has("--since")) {
    range->since_ns =
        std::max((*span)->since_ns, std::min(range->until_ns, (*span)->until_ns)) - *usual_length_ns;
    if (range->since_ns > (*span)->since_ns)
      tell(strf("this is {} of a history that starts {}; --since gives more",
                format_duration(to_seconds(*usual_length_ns)), format_local((*span)->since_ns)));
  }
  auto filter =
      std::make_unique<Filter>(archive->frames(*range), name, std::move(*selection), arguments, *range);
  filter->set_span(*span);
  return Input{std::move(name), std::move(filter), std::move(archive), *range};
}

// Means cannot show the fault that ended a job, but the agent's events do.
void note_faults(const Input& input, ReportInput& report) {
  const auto events = input.recording->events(input.range);
  if (!events) return report.notes.push_back("Its events could not be read: " + events.error().message);
  for (const CardSummary& card : report.summary.cards) {
    const auto is_fault = [&](const Event& event) {
      return event.gpu == card.gpu.index && (event.kind == "xid" || event.kind == "health_raised");
    };
    const auto first = std::ranges::find_if(*events, is_fault);
    if (first == events->end()) continue;
    const auto others = static_cast<std::size_t>(std::count_if(first + 1, events->end(), is_fault));
    report.notes.push_back(
        strf("GPU {} at {}: {}{}", card.gpu.index, format_local(first->time_ns), first->message,
             others == 0 ? "" : strf(" 'gpuwhy history --events' lists {} more.", others)));
  }
}

}  // namespace

Result<Input> open_input(const std::string& path, const Arguments& arguments, Shown shown) {
  auto selection = selection_from(arguments);
  if (!selection) return selection.error();
  auto log_options = log_options_from(arguments);
  if (!log_options) return log_options.error();
  if (arguments.has(kAgentDirOption.name)) return wrong_call("--data-dir does not go with a FILE");
#ifndef _WIN32  // MinGW has neither SQLite nor zstd.
  if (path != "-" && looks_like_recording(path)) {
    auto reader = RecordingReader::open(path);
    if (!reader) return reader.error();
    return open_archive(path, std::make_shared<RecordingReader>(std::move(*reader)), arguments, std::nullopt);
  }
#endif
  const std::string name = path == "-" ? "standard input" : path;
  const bool piped = logs::is_pipe(path);
  if (piped && shown != Shown::on_a_screen) catch_stop_signals();
  log_options->prompt = piped && shown == Shown::row_by_row;
  // Afterwards the terminal is the command's, but a screen opens only at the pipe's end.
  const auto opening = std::make_shared<bool>(true);
  log_options->when_slow = [=] {
    if (*opening || shown == Shown::on_a_screen) tell_of_waiting(name, shown);
  };
  auto log = open_log(path, *log_options);
  *opening = false;
  if (!log) return log.error();
  return Input{.name = name,
               .frames = std::make_unique<Filter>(std::move(*log), name, std::move(*selection), arguments,
                                                  std::nullopt),
               .piped = piped};
}

Result<Input> open_agent_input(const Arguments& arguments) {
  for (const char* option : {"--columns", "--date-order", "--interval", "--demo"}) {
    if (arguments.has(option)) return wrong_call(strf("{} does not go with the agent's history", option));
  }
  if (const auto range = range_from(arguments, system_clock().wall_ns()); !range) return range.error();
  auto history = agent::open_agent_history(arguments.text(kAgentDirOption.name));
  if (!history) return Error{history.error().message + ". A FILE or --demo works without an agent"};
  return open_archive("the agent's history", std::move(*history), arguments,
                      arguments.has("--events") ? std::nullopt : std::optional(kHourNs));
}

Result<ReportInput> load_report_input(const std::string& path, const Arguments& arguments) {
  return load_report_input(open_input(path, arguments), arguments);
}

Result<ReportInput> load_report_input(const Result<Input>& input, const Arguments& arguments) {
  if (!input) return input.error();
  FrameSource& frames = *input->frames;
  Window window;
  for (;;) {
    const auto frame = frames.next();
    if (!frame) return frame.error();
    if (*frame == nullptr) break;
    window.add(**frame);
  }
  if (input->piped) release_stop_signals();  // A file that follows does not look for a request to stop.
  ReportInput loaded{strf("{} ({})", input->name, frames.description()), frames.timing(), !input->recording,
                     frames.notes(), window.summarise()};
  if (loaded.summary.frames == 0) return Error{strf("{} holds no readings", input->name)};
  if (input->recording) note_faults(*input, loaded);
  // A job's facts are those of all its time and all its cards.
  if (input->recording && !arguments.has("--since") && !arguments.has("--until") && !arguments.has("--gpu")) {
    const auto facts = input->recording->facts();
    if (!facts) return facts.error();
    apply_facts(*facts, loaded);
  }
  return loaded;
}

}  // namespace gpuwhy
