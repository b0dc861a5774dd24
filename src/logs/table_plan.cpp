// Finds a table's layout, and what its first rows settle about times and cards.
#include <algorithm>
#include <cmath>

#include "base/format.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "logs/layout.hpp"
#include "logs/unnumbered_cards.hpp"

namespace gpuwhy::logs {
namespace {

constexpr std::size_t kMaxTitlesTried = 20'000;
constexpr std::size_t kRowsThatProveAHeader = 50;

std::size_t count_rows(const Layout& layout, Lines lines) {
  Cells cells;
  return std::ranges::count_if(lines, [&](std::string_view line) {
    if (!layout.split(line, cells) || !layout.holds_readings(cells)) return false;
    // Between blanks a time takes up any surplus of cells, which proves nothing unless it is a time.
    const std::string_view time = layout.cell(cells, Role::time);
    return layout.separator != kBlanks || !contains(time, " ") || is_stamp(time);
  });
}

// Counts the rows that fit, after giving the layout a leading time if they need one.
std::size_t fit(Layout& layout, Lines lines) {
  const std::size_t rows = count_rows(layout, lines);
  if (rows > 0 || layout.has(Role::time)) return rows;
  Layout stamped = layout;
  stamped.add_leading_time();
  Cells cells;
  const auto has_stamp = [&](std::string_view line) {
    return stamped.split(line, cells) && is_stamp(cells[0]);
  };
  if (std::ranges::none_of(lines, has_stamp)) return 0;
  layout = std::move(stamped);
  return count_rows(layout, lines);
}

std::size_t known_columns(const Layout& layout) {
  return layout.columns.size() - std::ranges::count(layout.columns, Role::ignored, &Column::role);
}

// A title above the table can look like a header, so the one that explains most cells wins.
Result<std::optional<TablePlan>> find_header(Lines head) {
  std::optional<TablePlan> best;
  std::size_t best_score = 0;
  std::size_t last_tried = head.size();
  std::optional<Error> rowless;
  std::size_t titles_tried = 0;
  Cells cells;
  for (std::size_t i = 0; i < last_tried && titles_tried < kMaxTitlesTried; ++i) {
    if (std::ranges::none_of(head[i], is_letter)) continue;
    const Lines below = head.subspan(i + 1, std::min(kRowsThatProveAHeader, head.size() - i - 1));
    for (const char separator : kSeparators) {
      split_cells(head[i], separator, cells);
      if (cells.size() == 1 && (separator != ',' || cells[0].size() > 40)) continue;
      titles_tried += cells.size();
      std::optional<Layout> layout = Layout::from_header(head[i], separator);
      if (!layout) continue;
      const std::size_t known = known_columns(*layout);
      const std::size_t score = fit(*layout, below) > 0 ? known : 0;
      if (score == 0 && !rowless && known >= 2 && 2 * known > layout->columns.size()) {
        rowless =
            Error{strf("line {} is a header of {}, but no row under it has readings in as many; check "
                       "that the log was not cut, and that its numbers hold no separators, or name the "
                       "columns with --columns",
                       i + 1, count_of(layout->columns.size(), "column"))};
      }
      if (score <= best_score) continue;
      if (!best) last_tried = std::min(head.size(), i + 4);
      best_score = score;
      best = TablePlan{*std::move(layout), std::string(head[i])};
    }
  }
  if (!best && rowless) return *rowless;
  return best;
}

Result<Layout> layout_from_option(const std::vector<std::string>& titles, Lines head) {
  std::optional<Layout> best;
  std::size_t best_rows = 0;
  for (const char separator : kSeparators) {
    std::optional<Layout> layout = Layout::from_titles(titles, separator);
    if (!layout) {
      return wrong_call(
          "--columns names no reading that gpuwhy knows; use names such as utilization.gpu, "
          "memory.used and power.draw, and - for a column to skip");
    }
    if (const std::size_t rows = count_rows(*layout, head.first(std::min<std::size_t>(head.size(), 500)));
        rows > best_rows) {
      best_rows = rows;
      best = std::move(layout);
    }
  }
  if (best) return *std::move(best);
  return wrong_call(
      strf("--columns names {}, but no row has readings in as many (line {} is {}); name every "
           "column, with - for those to skip",
           count_of(titles.size(), "column"), head.size() / 2 + 1, quote(head[head.size() / 2])));
}

// "epoch" may count passes over the data, "id" or "index" rows, and "gpu" may be the utilization.
void drop_false_friends(Layout& layout, Lines head, Notes& notes) {
  const bool index_is_load = index_holds_utilization(layout, head);
  std::size_t rows = 0;
  std::size_t rising_indices = 0;
  std::size_t real_times = 0;
  std::uint32_t last_index = 0;
  for_each_row(layout, head.first(std::min(head.size(), 2 * kMaxCards)), [&](const Cells& cells) {
    const std::uint32_t index = parse_id(layout.cell(cells, Role::index)).value_or(0);
    rising_indices += rows++ == 0 || index > last_index ? 1 : 0;
    last_index = index;
    real_times += is_stamp(layout.cell(cells, Role::time)) ? 1 : 0;
  });
  std::vector<std::string> titles;
  std::vector<std::pair<std::size_t, std::string>> dropped;
  for (const Column& column : layout.columns) {
    const std::string name = squash(column.title);
    const bool counts_rows = column.role == Role::index && is_among(name, "id index idx") && rows > 16 &&
                             rising_indices == rows && !layout.has(Role::uuid) && !layout.has(Role::bus_id);
    const bool counts_passes = column.role == Role::time && name == "epoch" && real_times == 0;
    const bool is_load = column.role == Role::index && index_is_load;
    if (counts_rows || counts_passes || is_load) dropped.emplace_back(titles.size(), column.title);
    titles.push_back(counts_rows || counts_passes ? "-" : is_load ? "gpu_util" : column.title);
    if (is_load) notes.say_of("Read as utilization, since its values are no card numbers", column.title);
  }
  if (dropped.empty() || (layout.separator == kBlanks && !index_is_load)) return;
  if (std::optional<Layout> without = Layout::from_titles(titles, layout.separator)) {
    layout = *std::move(without);
    for (auto& [place, title] : dropped) layout.columns[place].title = std::move(title);
  }
}

// A spreadsheet's own form of a date is days since 1900, with the time as a fraction.
bool holds_spreadsheet_days(const std::vector<std::string>& stamps) {
  const auto days = [](const std::string& text) {
    const std::optional<Quantity> quantity = parse_quantity(text, DecimalMark::point);
    return quantity && quantity->unit.empty() ? quantity->number : 0;
  };
  if (stamps.size() < 2 || days(stamps[0]) < 40'000 || days(stamps[0]) > 60'000) return false;
  const double step = (days(stamps.back()) - days(stamps[0])) / static_cast<double>(stamps.size() - 1);
  return std::abs(step) < 0.004 && stamps.back().size() + stamps[0].size() > 20;
}

// nvidia-smi prints one row for each card within milliseconds, then sleeps.
void find_bursts(const std::vector<std::int64_t>& times_ns, TablePlan& plan) {
  const bool whole_seconds =
      std::ranges::all_of(times_ns, [](std::int64_t t) { return t % kNsPerSecond == 0; });
  for (std::size_t rows = 2; rows <= 32 && 2 * rows <= times_ns.size(); ++rows) {
    std::vector<std::int64_t> gaps_ns;
    std::size_t bursts = 0;
    for (std::size_t start = 0; start + rows < times_ns.size(); start += rows, ++bursts) {
      const std::int64_t within_ns = times_ns[start + rows - 1] - times_ns[start];
      const std::int64_t gap_ns = times_ns[start + rows] - times_ns[start + rows - 1];
      // Rows that share a second and are followed by the next second may be one card's.
      if (within_ns >= 0 && gap_ns / 3 > within_ns && (!whole_seconds || gap_ns > kNsPerSecond))
        gaps_ns.push_back(gap_ns);
    }
    if (10 * gaps_ns.size() < 9 * bursts) continue;
    std::ranges::sort(gaps_ns);
    plan.burst_rows = static_cast<int>(rows);
    plan.burst_gap_ns = gaps_ns[gaps_ns.size() / 2] / 2;
    return;
  }
}

// Larger numbers are Unix times, whose size shows their unit.
bool is_bare_count(std::string_view stamp) {
  const std::optional<Quantity> quantity = parse_quantity(stamp, DecimalMark::point);
  return quantity && quantity->unit.empty() && quantity->number < 5e8;
}

void plan_times_and_cards(Log& log, TablePlan& plan, Lines head) {
  const Layout& layout = plan.layout;
  std::vector<std::string> stamps;
  std::string storage;
  for_each_row(layout, head, [&](const Cells& cells) { stamps.emplace_back(layout.stamp(cells, storage)); });
  if (layout.has(Role::time)) {
    const Column& time = layout.columns[layout.place_of(Role::time)];
    const double unit_seconds = time.scale;
    log.stamps.set_number_unit(unit_seconds);
    log.stamps.learn_zone(layout.stamp_title());
    if (unit_seconds == 0 && holds_spreadsheet_days(stamps)) {
      log.stamps.expect_spreadsheet_days();
    } else if (unit_seconds == 0 && stamps.size() > 1 && is_bare_count(stamps[0]) &&
               !contains(squash(time.title), "sec")) {
      log.notes.say(
          strf("Column {} has no unit and was read as seconds. If it has another, name it like time_ms, "
               "in the file or with --columns.",
               quote(time.title)));
    }
    for (const std::string& stamp : stamps) log.stamps.learn_order(stamp);
  } else {
    std::size_t stamp_lines = 0;
    for (const std::string_view line : head) {
      if (!is_stamp(trim(line))) continue;
      ++stamp_lines;
      log.stamps.learn_order(trim(line));
    }
    plan.stamps_between = stamp_lines >= 2 && stamps.size() <= 16 * stamp_lines;
  }

  if (layout.has(Role::index) || layout.has(Role::uuid) || layout.has(Role::bus_id) || layout.names_cards ||
      layout.has(Role::pid) || plan.stamps_between)
    return;
  std::vector<std::int64_t> times_ns;
  StampReader trial = log.stamps;
  for (const std::string& stamp : std::span(stamps).first(std::min<std::size_t>(stamps.size(), 256))) {
    if (const std::optional<std::int64_t> time_ns = trial.read(stamp)) times_ns.push_back(*time_ns);
  }
  find_bursts(times_ns, plan);
  if (plan.burst_rows == 1) {
    plan.burst_rows = count_cards_in_turns(plan, head, times_ns);
    // Rows without fractions of a second are a second apart, or not at all.
    plan.burst_gap_ns = kNsPerSecond / 2;
  }
  if (plan.burst_rows > 1) {
    log.notes.say(
        strf("No column tells cards apart. The rows come in bursts of {0}, so they were read as {0} cards.",
             plan.burst_rows));
  } else if (stamps.size() > 1) {
    log.notes.say(layout.has(Role::name)
                      ? "No column numbers the cards, so rows with one name were read as one card's."
                      : "No column tells cards apart, so all rows were read as one card's.");
  }
}

Result<TablePlan> find_layout(Log& log, Lines head) {
  if (log.options.columns.empty()) {
    Result<std::optional<TablePlan>> found = find_header(head);
    if (!found) return found.error();
    if (*found) {
      drop_false_friends((*found)->layout, head, log.notes);
      return *std::move(*found);
    }
  }
  Result<Layout> layout = log.options.columns.empty() ? guess_layout(head, log.notes)
                                                      : layout_from_option(log.options.columns, head);
  if (!layout) return layout.error();
  return TablePlan{std::move(*layout)};
}

}  // namespace

Result<TablePlan> plan_table(Log& log, Lines head) {
  Result<TablePlan> plan = find_layout(log, head);
  if (!plan) return plan;
  Layout& layout = plan->layout;
  settle_numbers(layout, head, log.notes);
  layout.tell(log.notes);
  plan_times_and_cards(log, *plan, head);
  for (std::size_t i = 0; i < layout.columns.size(); ++i) {
    if (layout.columns[i].role != Role::process_metric || layout.columns[i].info().unit != Unit::ratio)
      continue;
    for_each_row(layout, head,
                 [&](const Cells& cells) { plan->processes_show_load |= parse_id(cells[i]).has_value(); });
  }
  return plan;
}

}  // namespace gpuwhy::logs
