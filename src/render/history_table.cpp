#include <algorithm>
#include <optional>

#include "base/calendar.hpp"
#include "base/format.hpp"
#include "base/units.hpp"
#include "render/history_format.hpp"
#include "render/page.hpp"
#include "render/process_lines.hpp"

namespace gpuwhy {
namespace {

using Timing = FrameSource::Timing;

template <typename Metric>
struct Column {
  Metric metric;
  std::string title;
  int width;
};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): its titles are too short to allocate.
const Column<GpuMetric> kUsualCardColumns[] = {
    {GpuMetric::utilization_ratio, "UTIL", 5},     {GpuMetric::sm_active_ratio, "SM", 5},
    {GpuMetric::tensor_active_ratio, "TENSOR", 6}, {GpuMetric::dram_active_ratio, "MEM-BW", 6},
    {GpuMetric::memory_used_bytes, "MEMORY", 9},   {GpuMetric::power_watts, "POWER", 6},
    {GpuMetric::temperature_celsius, "TEMP", 6},   {GpuMetric::sm_clock_hertz, "CLOCK", 8}};

template <typename Metric>
std::vector<Column<Metric>> named_columns(const std::vector<Metric>& chosen, std::string_view prefix = {}) {
  constexpr int kWidestValue = 11;
  std::vector<Column<Metric>> columns;
  for (const Metric metric : chosen) {
    const std::string title = std::string(prefix).append(info(metric).name);
    columns.push_back({metric, title, std::max(static_cast<int>(title.size()), kWidestValue)});
  }
  return columns;
}

template <typename Metric>
void put_titles(Page& page, const std::vector<Column<Metric>>& columns) {
  for (const auto& column : columns) page.gap(1).right(column.title, column.width, Tone::dim);
}

template <typename Metric>
void put_values(Page& page, const std::vector<Column<Metric>>& columns, const Metrics<Metric>& metrics) {
  for (const auto& column : columns) {
    const Reading reading = metrics[column.metric];
    page.gap(1).right(reading ? format_value(info(column.metric).unit, *reading) : "-", column.width);
  }
}

class Table final : public HistoryFormat {
 public:
  Table(HistoryView view, const FrameSource& source, const Terminal& terminal)
      : view_(std::move(view)),
        source_(source),
        terminal_(terminal),
        card_columns_(named_columns(view_.gpu_metrics)),
        host_columns_(named_columns(view_.host_metrics, kHostPrefix)),
        process_columns_(named_columns(view_.process_metrics)) {
    // A number must never be cut short. Only a command line is, and only on a terminal.
    const bool fits =
        view_.rows == HistoryView::Rows::processes && !view_.has_choice() && terminal.columns >= 80;
    if (!fits || !terminal.interactive) terminal_.columns = 1'000'000;
    if (view_.has_choice()) return;
    process_columns_ = {{ProcessMetric::memory_bytes, "MEMORY", 9},
                        {ProcessMetric::sm_ratio, "UTIL", 5},
                        {ProcessMetric::cpu_cores, "CORES", 6}};
  }

  void add(const Frame& frame, std::string& out) override {
    if (!origin_ns_) origin_ns_ = frame.time_ns;
    if (view_.rows == HistoryView::Rows::events) return;
    Page page(terminal_);
    if (view_.rows == HistoryView::Rows::cards && !view_.has_choice()) widen_for(frame);
    for (const Gpu& gpu : frame.gpus) {
      if (view_.rows == HistoryView::Rows::processes) {
        for (const Process& process : gpu.processes) put_process(page, frame, gpu, process);
        continue;
      }
      put_card(page, frame, gpu, std::to_string(gpu.index));
      for (const Gpu& instance : gpu.instances)
        put_card(page, frame, instance, strf("{}.{}", gpu.index, instance.index));
    }
    out += page.text();
  }

  void add(const Event& event, bool simulated, std::string& out) override {
    Page page(terminal_);
    start_row(page, event.time_ns, simulated, event.gpu ? std::to_string(*event.gpu) : "-");
    page.gap(2);
    // A condition that an Xid raises repeats its words, and must not read as a second fault.
    for (const auto& [name, value] : event.details) {
      if (event.kind == "health_raised" && name == "severity") page.add(strf("{} condition: ", value));
    }
    page.add(event.message.empty() ? event.kind : event.message);
    if (event.message.empty()) {
      for (const auto& [name, value] : event.details) page.add(strf(" {}={}", name, value));
    }
    page.end_line();
    out += page.text();
  }

 private:
  // The columns are those that the input has had so far. When one joins, the titles are repeated.
  void widen_for(const Frame& frame) {
    const auto offers = [&](GpuMetric metric) {
      const auto has = [&](const Gpu& gpu) {
        return gpu.metrics[metric] || gpu.metrics[metric].is(Absence::pending);
      };
      return std::ranges::any_of(
          frame.gpus, [&](const Gpu& gpu) { return has(gpu) || std::ranges::any_of(gpu.instances, has); });
    };
    const auto join = [&](const Column<GpuMetric>& column) {
      if (std::ranges::count(card_columns_, column.metric, &Column<GpuMetric>::metric) > 0) return;
      if (!offers(column.metric)) return;
      card_columns_.push_back(column);
      titles_due_ = true;
    };
    std::ranges::for_each(kUsualCardColumns, join);
    if (!card_columns_.empty()) return;
    for (const GpuMetric metric : kAll<GpuMetric>) join(named_columns<GpuMetric>({metric}).front());
  }

  std::string time_text(std::int64_t time_ns) const {
    if (source_.timing() == Timing::elapsed || source_.timing() == Timing::assumed)
      return strf("+{:.{}f}", to_seconds(time_ns - origin_ns_.value_or(0)), view_.whole_seconds ? 0 : 3);
    const std::string clock = format_local(time_ns, "%H:%M:%S");
    const std::int64_t fraction_ns = (time_ns % kNsPerSecond + kNsPerSecond) % kNsPerSecond;
    return view_.whole_seconds ? clock : strf("{}.{:03}", clock, fraction_ns / kNsPerMs);
  }

  std::string heading(std::int64_t time_ns, bool simulated) const {
    const Timing timing = source_.timing();
    std::string text = timing == Timing::dated         ? format_local(time_ns, "%Y-%m-%d %Z")
                       : timing == Timing::time_of_day ? "no date"
                       : timing == Timing::elapsed     ? "seconds from the start"
                                                       : "seconds from the start, at an assumed interval";
    return simulated ? text + ", simulated" : text;
  }

  void start_row(Page& page, std::int64_t time_ns, bool simulated, const std::string& gpu) {
    const int time_width = view_.whole_seconds ? 8 : 12;
    if (time_ns != row_time_ns_ || titles_due_) {
      row_time_ns_ = time_ns;
      row_time_ = time_text(time_ns);
      if (std::string now = heading(time_ns, simulated); now != heading_ || titles_due_) {
        if (!heading_.empty()) page.end_line();
        heading_ = std::move(now);
        page.add(heading_, Tone::strong).end_line();
        put_all_titles(page.left("TIME", time_width, Tone::dim).right("GPU", 5, Tone::dim));
      }
    }
    page.left(row_time_, std::max(time_width, static_cast<int>(row_time_.size())));
    page.gap(1).right(gpu, std::max(4, static_cast<int>(gpu.size())));
  }

  void put_all_titles(Page& page) {
    if (view_.rows == HistoryView::Rows::events) {
      page.gap(2).add("EVENT", Tone::dim);
    } else if (view_.rows == HistoryView::Rows::processes) {
      put_titles(page.right("PID", 8, Tone::dim).gap(1).left("USER", 10, Tone::dim), process_columns_);
      page.gap(2).add("COMMAND", Tone::dim);
    } else {
      put_titles(page, card_columns_);
      put_titles(page, host_columns_);
    }
    page.end_line();
    titles_due_ = false;
  }

  void put_card(Page& page, const Frame& frame, const Gpu& gpu, const std::string& label) {
    start_row(page, frame.time_ns, frame.simulated, label);
    put_values(page, card_columns_, gpu.metrics);
    put_values(page, host_columns_, frame.host.metrics);
    if (gpu.state != GpuState::ok) page.gap(2).add(name_of(gpu.state), Tone::bad);
    page.end_line();
  }

  void put_process(Page& page, const Frame& frame, const Gpu& gpu, const Process& process) {
    start_row(page, frame.time_ns, frame.simulated, std::to_string(gpu.index));
    const std::string pid = std::to_string(process.pid);
    page.gap(1).right(pid, std::max(7, static_cast<int>(pid.size())));
    page.gap(1).left(process.user.empty() ? "-" : process.user, 10);
    put_values(page, process_columns_, process.metrics);
    if (const std::string owner = label_of(process.owner); !owner.empty()) page.gap(2).add(owner, Tone::info);
    page.gap(2).add(command_or_reason(process)).end_line();
  }

  HistoryView view_;
  const FrameSource& source_;
  Terminal terminal_;
  std::vector<Column<GpuMetric>> card_columns_;
  std::vector<Column<HostMetric>> host_columns_;
  std::vector<Column<ProcessMetric>> process_columns_;
  bool titles_due_ = true;
  std::string heading_;
  std::optional<std::int64_t> origin_ns_;
  std::int64_t row_time_ns_ = 0;
  std::string row_time_;
};

}  // namespace

std::unique_ptr<HistoryFormat> history_table(HistoryView view, const FrameSource& source,
                                             const Terminal& terminal) {
  return std::make_unique<Table>(std::move(view), source, terminal);
}

}  // namespace gpuwhy
