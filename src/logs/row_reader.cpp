#include <algorithm>

#include "base/format.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "logs/last_cell.hpp"
#include "logs/readers.hpp"

namespace gpuwhy::logs {
namespace {

// Rows of one sweep are closer in time than the first; when the index or time falls, than the second.
constexpr std::int64_t kLongestRowGapNs = 5 * kNsPerSecond;
constexpr std::int64_t kSweepGapNs = kNsPerSecond / 2;
constexpr std::size_t kMaxHeadersTried =
    2000;  // Reading titles is slow, and a job's output may be in the log.
constexpr int kMaxLinesInACell = 16;

// What a row is about.
struct Subject {
  std::optional<std::int64_t> stamp_ns;
  int card = 0;
  std::optional<std::uint32_t> gpu_instance;
  std::optional<std::uint32_t> compute_instance;
  std::optional<std::uint32_t> pid;
  bool only_lost = false;  // An error message stands in place of the card's row.
};

// The units that the monitors print under their headers, and rules.
bool is_decoration(std::string_view line) {
  const std::size_t hash = line.find('#');
  std::string_view rest = line.substr(hash == std::string_view::npos ? 0 : hash + 1);
  const std::string first = squash(take_word(rest).substr(0, 9));
  return squash(line).empty() || is_among(first, "id idx hhmmss yyyymmdd") || line.starts_with("sep=") ||
         contains(line, " ID  ") || line.ends_with(" ID");
}

// "1", "GPU 1", "cuda:1" or "nvidia1".
std::optional<std::uint32_t> parse_index(std::string_view text) {
  if (text.size() == 1 && is_digit(text[0])) return text[0] - '0';
  const std::size_t digits = std::min(text.find_first_of("0123456789"), text.size());
  if (digits > 0 && !is_among(squash(text.substr(0, digits)), "gpu cuda nvidia card")) return std::nullopt;
  const std::optional<std::uint32_t> index = parse_id(text.substr(digits));
  return index && *index < 1'000'000 ? index : std::nullopt;
}

// pmon prints a dash both for a process that did nothing and where it cannot measure. A number anywhere in
// the look-ahead shows that it can.
void add_up_processes(const TablePlan& plan, Gpu& card) {
  for (const Column& column : plan.layout.columns) {
    if (column.role != Role::process_metric) continue;
    const auto part = static_cast<ProcessMetric>(column.metric);
    const std::optional<GpuMetric> whole = part == ProcessMetric::sm_ratio ? GpuMetric::utilization_ratio
                                           : part == ProcessMetric::memory_bytes
                                               ? GpuMetric::memory_used_bytes
                                               : find_metric<GpuMetric>(column.info().name);
    if (!whole || card.metrics[*whole].was_read()) continue;
    const bool is_share = column.info().unit == Unit::ratio;
    Reading sum = card.processes.empty() || (is_share && plan.processes_show_load) ? Reading(0.0)
                                                                                   : Absence::unsupported;
    for (const Process& process : card.processes) {
      if (const Reading reading = process.metrics[part]) sum = sum.value_or(0) + *reading;
    }
    card.metrics.set(*whole, is_share && sum.at_least(1) ? Reading(1.0) : sum);
  }
}

class RowReader final : public SweepReader {
 public:
  RowReader(Log& log, TablePlan plan)
      : log_(log),
        plan_(std::move(plan)),
        layout_(plan_.layout),
        description_(layout_.description),
        numbers_(log) {}

  std::string description() const override { return description_; }

  void read(Sweep& sweep) override {
    while (std::exchange(row_waits_, false) || next_row()) {
      if (!sweep.empty() && starts_next(sweep)) {
        row_waits_ = true;
        break;
      }
      if (!sweep.stamp_ns) sweep.stamp_ns = row_.stamp_ns;
      apply_row(sweep);
      previous_ = row_;
    }
    if (layout_.has(Role::pid)) {
      for (Gpu& card : sweep.cards()) add_up_processes(plan_, card);
    }
  }

 private:
  bool next_row() {
    std::string_view line;
    while (!log_.failed() && log_.lines.next(line)) {
      if (line == plan_.header) {
        if (plan_.burst_rows > 1) place_ = 0;
        continue;
      }
      if (line == last_decoration_) continue;
      const bool fits = layout_.split(line, cells_) || finish_quoted_row(line);
      if (log_.lines.unterminated() && is_cut(fits, line)) continue;
      const char* fault = fits ? identify() : "wrong number of columns in";
      if (fault == nullptr) {
        last_cell_.remember(cells_.back());
        return true;
      }
      if (handle_other_line(line, fits, fault)) return true;
    }
    for (const Column& column : layout_.columns) log_.cells.confirm(column);
    return false;
  }

  // A quoted cell may hold line breaks. A line that is a row by itself shows that the quote was a stray one.
  bool finish_quoted_row(std::string_view& line) {
    if (split_cells(line, layout_.separator, cells_)) return false;
    joined_ = line;
    for (int taken = 0; taken < kMaxLinesInACell && log_.lines.next(line); ++taken) {
      if (layout_.split(line, cells_) && layout_.holds_readings(cells_)) {
        log_.notes.count(Tally::skipped_line, log_.lines.number() - 1, "a quote is not closed in", joined_);
        return true;
      }
      joined_.append(" ").append(line);
      if (joined_.size() > kMaxLineBytes || split_cells(joined_, layout_.separator, cells_)) break;
    }
    line = joined_;
    return layout_.split(line, cells_);
  }

  bool is_cut(bool fits, std::string_view line) {
    if (is_decoration(line) || (!fits && is_driver_message(line))) return false;
    const Column& last = layout_.columns.back();
    const bool matters = fits && last.role != Role::ignored;
    if (!fits || log_.lines.cut_short() ||
        (matters && last_cell_.is_surely_cut(cells_.back(), last.holds_metric()))) {
      log_.notes.count(Tally::skipped_line, log_.lines.number(), "the log ends in the middle of", line);
      return true;
    }
    if (matters && last_cell_.may_be_cut(cells_.back())) {
      log_.notes.say(
          strf("Line {} has no line end, so its last value, {}, may be cut short. The {} was left out.",
               log_.lines.number(), quote(cells_.back()), last.holds_readings() ? "value" : "line"));
      cells_.back() = "";
      return !last.holds_readings() || !layout_.holds_readings(cells_);
    }
    return false;
  }

  // Fills row_, or says why the cells are no row.
  const char* identify() {
    const bool has_readings = layout_.holds_readings(cells_);
    if (!has_readings && !layout_.has(Role::time)) return "";
    row_ = {.stamp_ns = stamp_above_ns_};
    if (layout_.has(Role::time)) {
      if (!has_readings && !is_stamp(layout_.cell(cells_, Role::time)) &&
          !parse_id(layout_.cell(cells_, Role::time)))
        return "";
      row_.stamp_ns = log_.read_stamp(layout_.stamp(cells_, stamp_storage_));
      if (!row_.stamp_ns) return "no readable time in";
    } else if (cells_[0].starts_with('#')) {
      return "";
    }
    if (layout_.has(Role::pid)) row_.pid = parse_id(layout_.cell(cells_, Role::pid));
    if (layout_.has(Role::gpu_instance))
      row_.gpu_instance = parse_id(layout_.cell(cells_, Role::gpu_instance));
    if (layout_.has(Role::compute_instance))
      row_.compute_instance = parse_id(layout_.cell(cells_, Role::compute_instance));
    const std::string_view entity = layout_.cell(cells_, Role::entity_type);
    return entity.empty() || entity == "GPU" || squash(entity) == "gpu" ? identify_card()
                                                                        : identify_entity(entity);
  }

  const char* identify_card() {
    std::optional<int> index;
    std::string_view key = layout_.cell(cells_, layout_.has(Role::bus_id) ? Role::bus_id : Role::uuid);
    if (layout_.has(Role::index)) {
      const std::string_view text = layout_.cell(cells_, Role::index);
      index = parse_index(text);
      if (!index) {
        if (text.empty() || !is_letter(text[0]) || text.size() < 4 || numbered_) return "no card index in";
        key = text;  // A column "gpu" or "device" that holds names.
      }
      numbered_ = index.has_value();
    } else if (plan_.burst_rows > 1 || (plan_.stamps_between && key.empty())) {
      const bool after_gap =
          previous_.stamp_ns && row_.stamp_ns && *row_.stamp_ns - *previous_.stamp_ns > plan_.burst_gap_ns;
      if (plan_.burst_rows > 1 && (after_gap || place_ == plan_.burst_rows)) place_ = 0;
      index = layout_.has(Role::pid) ? 0 : place_++;
    } else if (key.empty()) {
      key = layout_.cell(cells_, Role::name);
    }
    const bool is_final = index && !layout_.has(Role::host_name);
    row_.card = is_final ? *index : numbers_.number(layout_.cell(cells_, Role::host_name), index, key);
    return nullptr;
  }

  // DCGM lists a card's MIG instances after it, under numbers of its own.
  const char* identify_entity(std::string_view entity) {
    const std::string kind = squash(entity);
    const std::optional<std::uint32_t> id = parse_id(layout_.cell(cells_, Role::index));
    if (!id) return "no card index in";
    row_.card = previous_.card;
    if (kind == "gpui") {
      row_.gpu_instance = id;
    } else if (kind == "gpuci") {
      row_.gpu_instance = previous_.gpu_instance.value_or(*id);
      row_.compute_instance = id;
    } else {
      return kOtherEntity;
    }
    if (!std::exchange(told_of_instances_, true))
      log_.notes.say(
          "MIG instances have DCGM's entity numbers, and were counted to the card listed before them.");
    return nullptr;
  }

  // True when the line stands for a row after all.
  bool handle_other_line(std::string_view line, bool fits, const char* fault) {
    if ((fits && layout_.take_units(cells_)) || is_decoration(line)) {
      last_decoration_ = line;
      return false;
    }
    if (fault == kOtherEntity) {
      log_.notes.count(Tally::other_entity, log_.lines.number(), {}, line);
      return false;
    }
    if (plan_.stamps_between && is_stamp(trim(line))) {
      stamp_above_ns_ = log_.read_stamp(trim(line));
      place_ = 0;
      return false;
    }
    if (!is_driver_message(line) && adopt_header(line)) return false;
    log_.skip_line(line, previous_.stamp_ns || fits ? fault : "");

    constexpr std::string_view kLead = "device handle for GPU";
    const std::size_t lead = line.find(kLead);
    if (lead == std::string_view::npos || !layout_.has(Role::index)) return false;
    const std::string_view rest = line.substr(lead + kLead.size());
    const std::optional<std::uint32_t> index = parse_index(rest.substr(0, rest.find(": ")));
    if (index) row_ = {.card = static_cast<int>(*index), .only_lost = true};
    return index.has_value();
  }

  // Logs of several runs are often joined, and their columns may differ.
  bool adopt_header(std::string_view line) {
    if (!log_.options.columns.empty() || headers_tried_ >= kMaxHeadersTried) return false;
    if (!split_cells(line, layout_.separator, cells_) || cells_.size() < 2) return false;
    if (layout_.separator == kBlanks && plan_.header.starts_with('#') && !line.starts_with('#')) return false;
    std::optional<Layout> layout = Layout::from_header(line, layout_.separator);
    if (layout && same_titles(*layout)) return true;
    headers_tried_ += line.size() / 64 + 1;
    if (!layout || !has_rows_) return false;
    const auto ignored =
        static_cast<std::size_t>(std::ranges::count(layout->columns, Role::ignored, &Column::role));
    if (layout->columns.size() < 2 || 2 * ignored >= layout->columns.size()) return false;
    for (const Column& column : layout_.columns) log_.cells.confirm(column);
    layout_ = *std::move(layout);
    plan_.header = line;
    last_decoration_.clear();
    if (layout_.has(Role::time))
      log_.stamps.set_number_unit(layout_.columns[layout_.place_of(Role::time)].scale);
    log_.stamps.learn_zone(layout_.stamp_title());
    log_.notes.say(strf("The columns change at line {}.", log_.lines.number()));
    layout_.tell(log_.notes);
    return true;
  }

  bool same_titles(const Layout& other) const {
    const std::span<const Column> own = layout_.columns;
    const bool leading_time =
        own.size() == other.columns.size() + 1 && own[0].role == Role::time && !other.has(Role::time);
    return std::ranges::equal(own.subspan(leading_time ? 1 : 0), other.columns, {}, &Column::title,
                              &Column::title);
  }

  bool starts_next(Sweep& sweep) const {
    if (layout_.names_cards) return true;
    const std::int64_t gap_ns =
        row_.stamp_ns && previous_.stamp_ns ? *row_.stamp_ns - *previous_.stamp_ns : 0;
    if (gap_ns > kLongestRowGapNs || gap_ns <= -kSweepGapNs ||
        (gap_ns >= kSweepGapNs && row_.card <= previous_.card))
      return true;
    const Gpu* card = sweep.find(row_.card);
    if (card == nullptr) return false;
    if (layout_.has(Role::pid)) {
      return !row_.pid || card->processes.empty() ||
             std::ranges::count(card->processes, *row_.pid, &Process::pid) > 0;
    }
    if (!row_.gpu_instance) return true;
    return std::ranges::any_of(card->instances, [&](const Gpu& instance) {
      return instance.gpu_instance_id == row_.gpu_instance &&
             instance.compute_instance_id == row_.compute_instance;
    });
  }

  void apply_row(Sweep& sweep) {
    has_rows_ = true;
    if (row_.only_lost) {
      Gpu& card = sweep.card(row_.card);
      for (const Column& column : layout_.columns) {
        if (column.role == Role::gpu_metric)
          card.metrics.set(static_cast<GpuMetric>(column.metric), Absence::lost);
      }
      return mark_lost(card);
    }
    Gpu* gpu = layout_.names_cards ? &unused_ : &sweep.card(row_.card);
    Process* process = nullptr;
    if (layout_.has(Role::pid)) {
      gpu->processes_absent.reset();
      if (row_.pid) {
        process = &sweep.add_process(*gpu, *row_.pid);
        process->gpu_instance_id = row_.gpu_instance;
        process->compute_instance_id = row_.compute_instance;
      }
    } else if (row_.gpu_instance && !layout_.names_cards) {
      gpu = &sweep.instance(*gpu, *row_.gpu_instance, row_.compute_instance);
    }
    for (std::size_t i = 0; i < cells_.size(); ++i) {
      Column& column = layout_.columns[i];
      if (column.role == Role::ignored) continue;
      Gpu& target = column.card < 0 ? *gpu : sweep.card(column.card);
      if (column.role == Role::gpu_metric) {
        const Reading reading = log_.read(column, cells_[i]);
        target.metrics.set(static_cast<GpuMetric>(column.metric), reading);
        if (reading.is(Absence::lost)) mark_lost(target);
      } else if (column.role >= Role::uuid || column.role == Role::host_name) {
        apply_cell(column, cells_[i], sweep.frame, target, process);
      }
    }
  }

  void apply_cell(Column& column, std::string_view cell, Frame& frame, Gpu& gpu, Process* process) {
    const auto set = [&](std::string& field) {
      if (cell.starts_with('[') || cell == "N/A" || cell == "-") return;
      // A quote before = + - @ keeps a spreadsheet from taking text for a formula.
      const bool guarded = cell.size() > 1 && cell[0] == '\'' && contains("=+-@", cell.substr(1, 1));
      set_text(field, cell.substr(guarded ? 1 : 0));
      for (std::size_t at = field.find("\"\""); at != std::string::npos; at = field.find("\"\"", at + 1))
        field.erase(at, 1);
    };
    switch (column.role) {
      case Role::name: return set(gpu.name);
      case Role::uuid: return set(gpu.uuid);
      case Role::bus_id: return set(gpu.pci_bus_id);
      case Role::compute_mode: return set(gpu.compute_mode);
      case Role::driver_version: return set(frame.host.driver_version);
      case Role::host_name:
        if (numbers_.is_first_host(cell)) set(frame.host.name);
        return;
      case Role::mig_mode: gpu.mig_enabled = parse_flag(cell).value_or(false); return;
      case Role::simulated: frame.simulated |= parse_flag(cell).value_or(false); return;
      case Role::clock_events:
        return log_.cells.read_clock_events(column, cell, log_.lines.number(), gpu.metrics);
      case Role::host_metric: {
        const auto metric = static_cast<HostMetric>(column.metric);
        if (!frame.host.metrics[metric]) frame.host.metrics.set(metric, log_.read(column, cell));
        return;
      }
      default: break;
    }
    if (process == nullptr) return;
    if (column.role == Role::process_name) set_process_name(*process, cell);
    if (column.role == Role::process_type) process->type = parse_process_type(cell);
    if (column.role == Role::process_metric)
      process->metrics.set(static_cast<ProcessMetric>(column.metric), log_.read(column, cell));
  }

  static constexpr const char* kOtherEntity = "not a GPU";

  Log& log_;
  TablePlan plan_;
  Layout& layout_;
  std::string description_;
  CardNumbers numbers_;
  Cells cells_;
  std::string stamp_storage_;
  Subject row_;
  Subject previous_;
  bool row_waits_ = false;  // row_ and cells_ belong to the next sweep.
  bool has_rows_ = false;
  std::optional<std::int64_t> stamp_above_ns_;
  int place_ = 0;  // In a burst of rows that name no card.
  bool numbered_ = false;
  LastCell last_cell_;
  std::string joined_;
  std::string last_decoration_;
  std::size_t headers_tried_ = 0;
  bool told_of_instances_ = false;

  Gpu unused_;
};

}  // namespace

std::unique_ptr<SweepReader> make_row_reader(Log& log, TablePlan plan) {
  return std::make_unique<RowReader>(log, std::move(plan));
}

}  // namespace gpuwhy::logs
