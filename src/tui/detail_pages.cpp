// One card's explanation and one process's details, each above graphs of its own.
#include <algorithm>
#include <cmath>

#include "base/clock.hpp"
#include "base/format.hpp"
#include "base/safe_text.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "diagnosis/framework_memory.hpp"
#include "render/card_table.hpp"
#include "render/process_lines.hpp"
#include "sources/owners/progress_record.hpp"
#include "tui/gauges.hpp"
#include "tui/graph.hpp"
#include "tui/panels.hpp"

namespace gpuwhy::tui {
namespace {

constexpr int kTextX = 11;
constexpr int kMostTextWidth = 130;

// Boxes of one size that fill what is left of the screen, or run on below it.
class Grid {
 public:
  Grid(const Area& page, int y, int seen_rows, int count)
      : page_(page),
        y_(y),
        columns_(page.width() >= 150 && count > 4 ? 3
                 : page.width() >= 70             ? 2
                                                  : 1) {
    rows_ = (count + columns_ - 1) / columns_;
    height_ = std::clamp((seen_rows - y) / rows_, 6, 18);
  }
  Area cell(int i) const {
    const int width = page_.width() / columns_;
    return page_.part(i % columns_ * width, y_ + i / columns_ * height_, width, height_);
  }
  int graph_width() const { return std::max(page_.width() / columns_ - 4, 0); }
  int end() const { return y_ + rows_ * height_; }

 private:
  Area page_;
  int y_;
  int columns_;
  int rows_ = 1;
  int height_ = 0;
};

void draw_scale(const Area& cell, const Scene& scene, int graph_width, std::string_view top) {
  cell.text(1, cell.height() - 1, strf(" {} · up to {} ", past_text(scene.axis, graph_width), top), Tone::dim,
            cell.width() - 2);
}

Area draw_frame(const Area& cell, const Scene& scene, std::string_view label, std::string_view value,
                std::string_view top) {
  const Area inside = cell.box(Tone::dim);
  const int x = cell.text(1, 0, strf(" {} ", label), {Tone::plain, true}, cell.width() - 2);
  cell.text(x, 0, strf("{} ", value), {}, cell.width() - x - 1);
  draw_scale(cell, scene, inside.width(), top);
  return inside;
}

void draw_activity_cell(const Area& cell, const Scene& scene, const std::string& prefix, const Gpu& gpu,
                        Subject subject) {
  std::string activity = percent(gpu.metrics[GpuMetric::utilization_ratio]);
  if (!shows_engines(gpu)) activity += " over " + percent(gpu.metrics[GpuMetric::sm_active_ratio]);
  if (gpu.state != GpuState::ok) activity = name_of(gpu.state);
  const std::string title = prefix + (shows_engines(gpu) ? "Util" : "Util over SM");
  draw_activity(draw_frame(cell, scene, title, activity, "100 %"), scene, subject);
}

std::string or_why_not(Reading reading, std::string text) {
  return reading ? std::move(text) : reading.was_read() ? strf("({})", name_of(reading.absence())) : "-";
}

int draw_list(const Area& text, int y, std::string_view label, const std::vector<std::string>& items,
              Style style = {}) {
  if (!items.empty()) text.text(1, y, label, Tone::dim);
  for (const std::string& item : items) {
    if (items.size() > 1) text.put(kTextX - 2, y, U'•', Tone::dim);
    y = std::max(text.paragraph(kTextX, y, item, style), y + 1);
  }
  return y;
}

int draw_diagnosis(const Area& text, int y, const Scene& scene, const Gpu& gpu, const Diagnosis& diagnosis) {
  const Verdict& verdict = diagnosis.verdict;
  const Remark remark = headline(scene, gpu, verdict);
  text.text(1, y, "Verdict", Tone::dim);
  const int x = text.text(kTextX, y, remark.text, remark.style);
  if (gpu.state != GpuState::ok) return draw_list(text, y + 1, "Why", {gpu.state_detail});
  std::string certainty = strf("{} confidence, from {} over {}", name_of(verdict.confidence),
                               verdict.basis == Basis::counters ? "counters" : "basic readings",
                               format_duration(verdict.window_seconds));
  if (verdict.runner_up) certainty += strf("; runner-up: {}", label_of(*verdict.runner_up));
  y = text.width() - x < 30 ? text.paragraph(kTextX, y + 1, certainty, Tone::dim)
                            : text.paragraph(x + 2, y, certainty, Tone::dim);
  y = draw_list(text, y, "Because", verdict.evidence);
  if (const std::string more = engines_and_sensors(gpu); !more.empty())
    y = draw_list(text, y, "Also", {more});
  y = draw_list(text, y, "Try", verdict.advice);
  if (!gpu.counters_detail.empty()) y = draw_list(text, y, "Missing", {gpu.counters_detail}, Tone::dim);
  for (const Finding& finding : diagnosis.findings) {
    y = draw_list(text, y, "Warning", {finding.message}, Tone::warning);
    if (finding.advice != verdict.advice) y = draw_list(text, y, "Try", finding.advice);
  }
  return y;
}

struct Trace {
  std::string_view label;
  ProcessMetric metric;
  double least_top;
};
constexpr Trace kTraces[] = {{"GPU memory", ProcessMetric::memory_bytes, kMiB},
                             {"Util", ProcessMetric::sm_ratio, 1},
                             {"CPU", ProcessMetric::cpu_cores, 1},
                             {"RAM", ProcessMetric::host_memory_bytes, kMiB},
                             {"In use", ProcessMetric::framework_allocated_bytes, kMiB},
                             {"Fragments", ProcessMetric::framework_fragmented_bytes, kMiB}};
constexpr std::size_t kCommonTraces = 4;  // The others are for a process that reports its memory.

std::string trace_text(ProcessMetric metric, Reading value) {
  if (value.is(Absence::lost)) return "(not visible)";  // It has ended, or is in another PID namespace.
  return or_why_not(value,
                    info(metric).unit == Unit::bytes ? format_bytes(value.value_or(0)) : percent(value));
}

// What the process reports through libgpuwhy. Frames do not hold it, so only the present has it.
int draw_own_rate(const Area& text, int y, const Process& process) {
  const Descriptor file = open_progress_record(SystemRoots().proc, process.pid);
  const auto recent = read_progress_record(file, system_clock().steady_ns());
  if (!recent) return y;
  const int decimals = recent->per_second < 100 ? 2 : 0;
  return draw_list(text, y, "Work",
                   {strf("{:.{}f} {}/s", recent->per_second, decimals, printable(recent->unit))});
}

int draw_process_facts(const Area& text, const Gpu& gpu, const Process& process) {
  const Owner& owner = process.owner;
  const Reading age = process.metrics[ProcessMetric::age_seconds];
  int y = 1;
  const auto fact = [&](std::string_view label, const std::string& value) {
    if (!trim(value).empty()) y = draw_list(text, y, label, {value});
  };
  fact("Command", command_or_reason(process));
  fact("User", process.user);
  fact("Slurm job",
       owner.slurm_step.empty() ? owner.slurm_job : owner.slurm_job + ", step " + owner.slurm_step);
  fact("Pod", owner.pod_name.empty() ? owner.pod_uid : owner.pod_namespace + "/" + owner.pod_name);
  fact("Container",
       strf("{} {} {}", owner.container_runtime, owner.container_name, owner.container_id.substr(0, 12)));
  fact("Unit", owner.unit);
  fact("Owner", owner.why_unknown);
  fact("Parent", process.parent_pid ? strf("PID {}", *process.parent_pid) : "");
  fact("Age", age ? format_duration(*age) : "");
  fact("GPU", strf("{} {} ({})", gpu.index, gpu.name, name_of(process.type)));
  const std::string in_use = describe_framework_memory(process.metrics);
  const Reading taken = process.metrics[ProcessMetric::memory_bytes];
  fact("Memory", taken && !in_use.empty() ? strf("{} taken: {}", format_bytes(*taken), in_use) : in_use);
  return y;
}

}  // namespace

int draw_card_page(const Area& page, int seen_rows, const Scene& scene) {
  const auto position = static_cast<std::size_t>(scene.state.card);
  const Gpu& gpu = scene.moment->frame.gpus[position];
  const Diagnosis& diagnosis = scene.moment->diagnoses[position];
  const Area text = page.part(0, 0, std::min(page.width() - 1, kMostTextWidth), page.height());
  const int x = text.text(1, 0, strf("GPU {}  {}", gpu.index, gpu.name), {Tone::plain, true});
  text.text(x + 2, 0, gpu.uuid, Tone::dim);
  int y = draw_diagnosis(text, 1, scene, gpu, diagnosis);
  for (std::size_t i = 0; i < gpu.instances.size() && i < diagnosis.instances.size(); ++i) {
    const Gpu& instance = gpu.instances[i];
    text.text(1, y + 1, strf("GPU {}.{}  {}", gpu.index, instance.index, instance.name), {Tone::plain, true});
    y = draw_diagnosis(text, y + 2, scene, instance, diagnosis.instances[i]);
  }

  // SM activity shares the first graph.
  const int first_gauge = static_cast<int>(shows_engines(gpu) ? Gauge::sm : Gauge::tensor);
  const Grid grid(page, y + 1, seen_rows,
                  1 + kGaugeCount - first_gauge + static_cast<int>(gpu.instances.size()));
  int cell = 0;
  draw_activity_cell(grid.cell(cell++), scene, "", gpu, {gpu.index});
  for (const Gpu& instance : gpu.instances) {
    draw_activity_cell(grid.cell(cell++), scene, strf("{}.{} ", gpu.index, instance.index), instance,
                       Subject::of(gpu, instance));
  }
  for (int i = first_gauge; i < kGaugeCount; ++i) {
    const auto gauge = static_cast<Gauge>(i);
    const GaugeReading reading = read_own_gauge(gauge, gpu);
    std::string value = or_why_not(reading.value, reading.text);
    if (const std::string why = throttle_reasons(gpu); gauge == Gauge::clock && !why.empty())
      value += ", held by " + why;
    const Line line = gauge_line(scene, gpu, reading, grid.graph_width());
    const double top = graph_top(reading, line);
    const Area box = grid.cell(cell++);
    Area graph = draw_frame(box, scene, reading.label, value, format_value(reading.unit, top));
    if (gauge == Gauge::clock) {
      const std::string legend = draw_throttle_marks(graph.rows(0, 1), scene, gpu);
      if (!legend.empty()) graph = graph.below(1);
      draw_scale(box, scene, graph.width(), format_value(reading.unit, top) + legend);
    }
    draw_graph(graph, line, reading.tone, top);
  }
  return grid.end();
}

int draw_process_page(const Area& page, int seen_rows, const Scene& scene) {
  const std::optional<ProcessId>& id = scene.state.process;
  if (!id) return 0;
  const ProcessRow now = find_process(scene.moment->frame, id);
  const Area text = page.part(0, 0, page.width() - 1, page.height());
  text.text(1, 0, strf("PID {}", id->pid), {Tone::plain, true});
  int y =
      now.process != nullptr
          ? draw_process_facts(text, *now.gpu, *now.process)
          : text.paragraph(1, 1, strf("It is not on GPU {} at this time.", id->card_index), Tone::warning);
  if (now.process != nullptr && now.process->visibility == Visibility::visible && scene.may_signal())
    y = draw_own_rate(text, y, *now.process);

  const bool reports =
      now.process != nullptr && now.process->metrics[ProcessMetric::framework_allocated_bytes].was_read();
  const std::size_t traces = reports ? std::size(kTraces) : kCommonTraces;
  const Grid grid(page, y + 1, seen_rows, static_cast<int>(traces));
  const Axis axis = scene.axis.with_points(grid.graph_width() * kPointsPerColumn);
  std::vector<LineBuilder> builders(traces, LineBuilder(axis));
  scene.node().past->visit({axis.start_ns(), scene.moment->frame.time_ns},
                           [&](const Frame& frame, std::int64_t since_ns) {
                             const Process* process = find_process(frame, id).process;
                             for (std::size_t i = 0; process != nullptr && i < builders.size(); ++i) {
                               if (const Reading value = process->metrics[kTraces[i].metric])
                                 builders[i].add(since_ns, frame.time_ns, static_cast<float>(*value));
                             }
                           });
  for (std::size_t i = 0; i < builders.size(); ++i) {
    const Trace& trace = kTraces[i];
    const Line line = builders[i].finish();
    double top = trace.least_top;
    for (const float value : line) {
      while (value > top) top *= 2;
    }
    const Reading value = now.process != nullptr ? now.process->metrics[trace.metric] : Reading();
    const std::string scale =
        info(trace.metric).unit == Unit::bytes ? format_bytes(top) : format_percent(top);
    draw_graph(draw_frame(grid.cell(static_cast<int>(i)), scene, trace.label, trace_text(trace.metric, value),
                          scale),
               line, info(trace.metric).group == MetricGroup::on_card ? Tone::info : Tone::good, top);
  }
  return grid.end();
}

}  // namespace gpuwhy::tui
