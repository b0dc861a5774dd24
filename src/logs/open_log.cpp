#include "logs/open_log.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/text.hpp"
#include "base/waiting.hpp"
#include "logs/readers.hpp"
#include "logs/timeline.hpp"

namespace gpuwhy {
namespace logs {
namespace {

// Says what a file is that no reader should be tried on.
std::optional<Error> refuse_by_start(std::string_view head) {
  constexpr std::pair<std::string_view, std::string_view> kByMagic[] = {
      {"SQLite format 3", "an SQLite database, not a log; save the readings as CSV"},
      {"PK\3\4", "a zip archive or a spreadsheet; unpack it, or save the sheet as CSV"},
      {"\xD0\xCF\x11\xE0", "a spreadsheet; save the sheet as CSV"},
      {"PAR1", "a Parquet file; save it as CSV"},
      {"BZh9", "packed with bzip2; pipe it through bzcat and name - as the file"},
      {"\x28\xB5\x2F\xFD", "packed with zstd; pipe it through zstdcat and name - as the file"},
  };
  for (const auto& [magic, what] : kByMagic) {
    if (head.starts_with(magic)) return Error{strf("this is {}", what)};
  }
  if (head.size() > 262 && head.substr(257, 5) == "ustar")
    return Error{"this is a tar archive; unpack it and name one log"};
  if (head.starts_with("\xEF\xBB\xBF")) head.remove_prefix(3);
  head = trim(head);
  if (head.empty()) return Error{"it is empty; check that the logging command ran and flushed its output"};
  const std::string_view start = head.substr(0, 1024);
  const auto controls = std::ranges::count_if(start, [](char c) { return c >= 0 && c < '\t'; }) +
                        std::ranges::count_if(start, [](char c) { return c > '\r' && c < '\x1B'; });
  if (static_cast<std::size_t>(controls) * 25 > start.size())
    return Error{"this is binary data, not a log in text"};

  const std::string_view second = trim(head.substr(1));
  if ((head[0] == '{' || head[0] == '[') &&
      (second.starts_with('"') || second.starts_with('{') || second.size() < 2)) {
    if (contains(head, "\"traceEvents\"") || contains(head, "\"ph\""))
      return Error{"this is a profiler trace, not a log; give it to 'gpuwhy trace summary'"};
    if (contains(head, "\"panels\""))
      return Error{"this is a Grafana dashboard, which holds no readings; save a scrape of /metrics"};
    return Error{"this is JSON, which is not a form of log that gpuwhy reads; save the readings as CSV"};
  }
  return std::nullopt;
}

Result<std::unique_ptr<SweepReader>> choose_reader(Log& log) {
  if (log.failed()) return *log.error();
  if (std::optional<Error> refusal = refuse_by_start(log.lines.head())) return *std::move(refusal);
  const std::vector<std::string_view> head = log.lines.head_lines();
  if (head[0].size() >= kMaxLineBytes) return line_too_long(1);

  std::optional<Error> other_kind;
  for (const std::string_view untrimmed : log.options.columns.empty() ? Lines(head) : Lines()) {
    const std::string_view line = trim(untrimmed);
    if (contains(line, "<nvidia_smi_log")) return make_smi_xml_reader(log);
    if (contains(line, "| NVIDIA-SMI ")) return make_smi_table_reader(log);
    if (is_typeperf_header(line)) return make_typeperf_reader(log);
    if (is_get_counter_line(line)) return make_get_counter_reader(log);
    if (line.starts_with("DCGM_") || line.starts_with("dcgm_")) {
      if (line.find('{') < line.find_first_of(" ,;\t")) return make_scrape_reader(log);
      if (contains(line, " gauge,") || contains(line, " counter,") || contains(line, ",gauge,"))
        return Error{
            "this is dcgm-exporter's list of counters, which holds no readings; save a scrape of /metrics"};
    }
    if (other_kind) continue;
    if (contains(line, "==NVSMI LOG==")) {
      other_kind = Error{"this is the text of nvidia-smi -q; log with nvidia-smi -q -x, or with --query-gpu"};
    } else if (line.starts_with("# TYPE ")) {
      other_kind = Error{
          "this is a Prometheus scrape without dcgm-exporter's metrics, so it has no readings of cards"};
    } else if (line.starts_with("<?xml") || to_lower(line.substr(0, 14)) == "<!doctype html") {
      other_kind = Error{"this is XML or HTML, but not that of nvidia-smi -q -x"};
    }
  }
  if (other_kind) return *other_kind;
  Result<TablePlan> plan = plan_table(log, head);
  if (plan) return make_row_reader(log, std::move(*plan));
  if (is_driver_message(head[0])) return Error{"it holds no readings, only the error " + quote(head[0])};
  return plan.error();
}

class LogSource final : public FrameSource {
 public:
  LogSource(std::string name, std::unique_ptr<Log> log, std::unique_ptr<SweepReader> reader)
      : name_(std::move(name)),
        log_(std::move(log)),
        reader_(std::move(reader)),
        timeline_(*log_, *reader_) {}

  Status start() {
    const bool has_frames = timeline_.has_frames();
    if (log_->failed()) return *log_->error();
    if (has_frames) return Ok{};
    std::string why = log_->notes.first(Tally::driver_message);
    if (why.empty()) why = log_->notes.first(Tally::other_entity);
    if (why.empty()) why = log_->notes.first(Tally::skipped_line);
    return Error{strf("this {} holds no complete sample of a card{}", description(),
                      why.empty() ? "" : " (" + why + ")")};
  }

  Result<const Frame*> next() override {
    const Frame* frame = timeline_.next();
    if (log_->failed()) return Error{strf("{}: {}", name_, log_->error()->message)};
    if (frame == nullptr && log_->lines.cut_short()) {
      log_->notes.say(stop_requested()
                          ? "Reading was interrupted; everything before that point was read."
                          : "The compressed data ends early; everything before that point was read.");
    }
    return frame;
  }

  std::string description() const override { return reader_->description(); }
  std::vector<std::string> notes() const override { return log_->notes.all(); }
  Timing timing() const override { return timeline_.timing(); }

 private:
  std::string name_;
  std::unique_ptr<Log> log_;
  std::unique_ptr<SweepReader> reader_;
  Timeline timeline_;
};

Result<std::unique_ptr<FrameSource>> open_source(const std::string& path, const std::string& name,
                                                 const LogOptions& options) {
  if (options.interval_ns && *options.interval_ns <= 0) return wrong_call("--interval must be more than 0");
  Result<std::unique_ptr<ByteSource>> bytes = open_bytes(path, options.when_slow);
  if (!bytes) return bytes.error();
  auto log = std::make_unique<Log>(std::move(*bytes), options);
  Result<std::unique_ptr<SweepReader>> reader = choose_reader(*log);
  if (!reader) return reader.error();
  auto source = std::make_unique<LogSource>(name, std::move(log), std::move(*reader));
  if (const Status started = source->start(); !started) return started.error();
  return {std::move(source)};
}

}  // namespace
}  // namespace logs

Result<std::unique_ptr<FrameSource>> open_log(const std::string& path, const LogOptions& options) {
  const std::string name = path == "-" ? "standard input" : path;
  Result<std::unique_ptr<FrameSource>> source = logs::open_source(path, name, options);
  if (!source) return Error{strf("{}: {}", name, source.error().message), source.error().wrong_call};
  return source;
}

}  // namespace gpuwhy
