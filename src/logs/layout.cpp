#include "logs/layout.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "base/format.hpp"
#include "base/text.hpp"
#include "logs/vocabulary.hpp"

namespace gpuwhy::logs {
namespace {

bool has_title(const std::vector<std::string>& titles, std::string_view names) {
  return std::ranges::any_of(titles,
                             [&](const std::string& title) { return is_among(squash(title), names); });
}

// Scripts borrow dmon's names, but not always its units.
bool is_dmon_header(const std::vector<std::string>& titles, char separator, bool commented) {
  return commented && std::ranges::count(titles, "gpu") > 0 && !has_title(titles, "util gpuutil timestamp") &&
         (separator == kBlanks || is_among(titles[0], "gpu Date Time"));
}

Dialect dialect_of(const std::vector<std::string>& titles, bool is_dmon) {
  if (has_title(titles, "pid")) return Dialect::processes;
  if (has_title(titles, "entity entityid entitytype gputl")) return Dialect::general;  // dcgmi has PVIOL too.
  const bool own_names =
      has_title(titles, "gtemp mtemp mclk pclk rxpci txpci pviol tviol ccpm sbecc mmaact") ||
      (has_title(titles, "sm") && has_title(titles, "mem"));
  return own_names || is_dmon ? Dialect::dmon : Dialect::general;
}

bool holds(const Column& column, GpuMetric metric) {
  return column.role == Role::gpu_metric && column.metric == static_cast<std::uint8_t>(metric);
}

// Leaves the unit of shares with dmon's names to their values. Beside a utilization, "sm" is SM activity.
void loosen_borrowed_names(std::vector<Column>& columns) {
  const auto utilizations =
      std::ranges::count_if(columns, [](const Column& c) { return holds(c, GpuMetric::utilization_ratio); });
  for (Column& column : columns) {
    if (column.role != Role::gpu_metric || column.info().unit != Unit::ratio) continue;
    const std::string name = to_lower(column.title);
    if (std::ranges::any_of(dmon_terms(), [&](const Term& term) { return is_among(name, term.names); }))
      column.scale = 0;
    if (name == "sm" && utilizations > 1)
      column.metric = static_cast<std::uint8_t>(GpuMetric::sm_active_ratio);
  }
}

// Such as "mem_used_gb": not nvidia-smi's name, and with no word on whose memory it is.
bool names_anyones_memory(const Column& column) {
  const std::string name = to_lower(column.title);
  return contains(name, "mem") &&
         std::ranges::none_of(std::array{".", "gpu", "gmem", "ram", "dcgm", "util", "host", "sys", "cpu"},
                              [&](const char* part) { return contains(name, part); });
}

// Where a script logs the CPU too and marks the card's columns with "gpu", unmarked memory is the host's.
void give_unmarked_memory_to_host(std::vector<Column>& columns) {
  using enum GpuMetric;
  bool has_cpu = false;
  bool has_marked = false;
  std::vector<Column*> unmarked;
  for (Column& column : columns) {
    has_cpu |= column.role == Role::host_metric && column.info().name == "cpu_busy_ratio";
    if (column.role != Role::gpu_metric) continue;
    if (squash(column.title).starts_with("gpu")) {
      has_marked = true;
    } else if (column.info().unit == Unit::bytes && names_anyones_memory(column)) {
      unmarked.push_back(&column);
    } else if (column.info().unit != Unit::bytes) {
      return;
    }
  }
  if (!has_cpu || !has_marked) return;
  for (Column* column : unmarked) {
    const bool is_used = holds(*column, memory_used_bytes);
    column->role = is_used || holds(*column, memory_total_bytes) ? Role::host_metric : Role::ignored;
    column->metric =
        static_cast<std::uint8_t>(is_used ? HostMetric::memory_used_bytes : HostMetric::memory_total_bytes);
  }
}

// A worker's rank stands in for the index only where nothing else names the card. Local ranks repeat.
void demote_ranks(std::vector<Column>& columns) {
  const bool has_key = std::ranges::any_of(
      columns, [](const Column& c) { return c.role == Role::uuid || c.role == Role::bus_id; });
  for (Column& column : columns) {
    const std::string name = squash(column.title);
    if (column.role != Role::index || !name.ends_with("rank")) continue;
    if (has_key) column.role = Role::ignored;
    if (name.starts_with("local")) --column.rank;
  }
}

std::string describe(const std::vector<std::string>& titles, Dialect dialect, char separator) {
  if (dialect == Dialect::dmon) return "nvidia-smi dmon log";
  if (dialect == Dialect::processes && has_title(titles, "command") && has_title(titles, "type"))
    return "nvidia-smi pmon log";
  if (dialect == Dialect::processes &&
      has_title(titles, "usedgpumemory usedgpumemorymib usedmemory usedmemorymib"))
    return "nvidia-smi --query-compute-apps log";
  if (separator == kBlanks && has_title(titles, "entitytype gputl gract smact")) return "dcgmi dmon log";
  for (const std::string& title : titles) {
    if (is_among(title.substr(0, title.find('.')), "utilization memory power clocks temperature") &&
        contains(title, "."))
      return "nvidia-smi --query-gpu log";
  }
  return separator == kBlanks || separator == kWideGaps ? "text table" : "CSV log";
}

// Of the columns with one meaning, only the best is read.
void drop_doubles(std::vector<Column>& columns) {
  std::map<std::tuple<Role, int, int>, Column*> best;
  for (Column& column : columns) {
    Column*& holder = best[{column.role, column.metric, column.card}];
    Column* loser = &column;
    if (holder == nullptr || column.rank > holder->rank) std::swap(holder, loser);
    if (loser != nullptr) loser->role = Role::ignored;
  }
}

// Where a comma and a blank part the cells, a bare comma between digits belongs to a number.
void mend_decimal_commas(Cells& cells) {
  std::size_t kept = 1;
  for (std::size_t i = 1; i < cells.size(); ++i) {
    std::string_view& before = cells[kept - 1];
    const std::string_view cell = cells[i];
    if (!before.empty() && !cell.empty() && cell.begin() - before.end() == 1 && is_digit(before.back()) &&
        is_digit(cell[0])) {
      before = spanning(before, cell);
    } else {
      cells[kept++] = cell;
    }
  }
  cells.resize(kept);
}

}  // namespace

std::optional<Layout> Layout::from_titles(std::vector<std::string> titles, char separator, bool commented) {
  if (titles.size() > kMaxColumns) return std::nullopt;
  if (separator == kBlanks) {  // dcgmi's one title for "GPU 0".
    const auto entity = std::ranges::find(titles, "entity", squash);
    if (entity != titles.end()) titles.insert(entity, "entity_type");
  }
  const bool is_dmon = is_dmon_header(titles, separator, commented);
  const Dialect dialect = dialect_of(titles, is_dmon);
  Layout layout;
  layout.separator = separator;
  for (const std::string& title : titles) layout.columns.push_back(column_for(title, dialect));
  if (std::ranges::none_of(layout.columns, &Column::holds_readings)) return std::nullopt;
  const bool borrows_names = dialect == Dialect::dmon && !is_dmon;
  layout.description = describe(titles, borrows_names ? Dialect::general : dialect, separator);
  if (borrows_names) loosen_borrowed_names(layout.columns);
  if (!has_title(titles, "simulated")) give_unmarked_memory_to_host(layout.columns);
  demote_ranks(layout.columns);

  // In a list of processes "name" is the process's; beside readings of cards, "pid" is only a label.
  const bool lists_processes = std::ranges::count(layout.columns, Role::process_metric, &Column::role) > 0;
  const bool own_export = has_title(titles, "simulated");
  layout.names_cards = std::ranges::any_of(layout.columns, [](const Column& c) { return c.card >= 0; });
  for (Column& column : layout.columns) {
    if (lists_processes && !own_export && column.title == "name") column.role = Role::process_name;
    if (own_export && column.title == "instance") column.role = Role::gpu_instance;
    const bool about_process =
        column.role == Role::pid || column.role == Role::process_name || column.role == Role::process_type;
    const bool about_one_card =
        column.card < 0 && (column.role == Role::gpu_metric || column.role == Role::index);
    if ((about_process && !lists_processes) || (about_one_card && layout.names_cards))
      column.role = Role::ignored;
  }
  drop_doubles(layout.columns);
  layout.index_columns();
  return layout;
}

std::optional<Layout> Layout::from_header(std::string_view line, char separator) {
  const std::size_t hash = line.find('#');
  const bool commented =
      hash != std::string_view::npos && (trim(line).starts_with('#') || is_stamp(trim(line.substr(0, hash))));
  if (commented) line.remove_prefix(hash + 1);
  Cells cells;
  if (!split_cells(line, separator, cells)) return std::nullopt;
  std::vector<std::string> titles;
  for (const std::string_view cell : cells) {
    if (separator == kBlanks && !titles.empty() && (cell.starts_with('[') || cell.starts_with('('))) {
      titles.back() += cell;
    } else {
      titles.emplace_back(cell);
    }
  }
  while (!titles.empty() && titles.back().empty()) titles.pop_back();
  const auto numbers =
      std::ranges::count_if(titles, [](const std::string& t) { return !t.empty() && is_digit(t[0]); });
  if (2 * static_cast<std::size_t>(numbers) >= titles.size()) return std::nullopt;
  std::optional<Layout> layout = from_titles(std::move(titles), separator, commented);
  if (!layout || separator != kBlanks) return layout;
  // Any sentence, and any CSV header, can be cut at its blanks.
  const auto ignored = std::ranges::count(layout->columns, Role::ignored, &Column::role);
  const bool is_prose = !commented && 3 * ignored > 2 * std::ssize(layout->columns);
  return is_prose || contains(line, ", ") || contains(line, "; ") ? std::nullopt : layout;
}

void Layout::index_columns() {
  places_.fill(-1);
  for (std::size_t i = 0; i < columns.size(); ++i)
    places_[static_cast<std::size_t>(columns[i].role)] = static_cast<int>(i);
  const auto recast = [&](Role from, Role to) {
    const int place = std::exchange(places_[static_cast<std::size_t>(from)], -1);
    if (place < 0) return;
    columns[place].role = to;
    places_[static_cast<std::size_t>(to)] = place;
  };
  if (!has(Role::time)) recast(has(Role::elapsed) ? Role::elapsed : Role::date, Role::time);
  recast(Role::elapsed, Role::ignored);

  stretching_ = place_of(Role::process_name);
  if (stretching_ < 0 && separator == kBlanks && !has(Role::date)) stretching_ = place_of(Role::time);
  if (stretching_ < 0 && separator == kBlanks) stretching_ = place_of(Role::name);
}

void Layout::add_leading_time() {
  columns.insert(columns.begin(), column_for("time"));
  index_columns();
  stretching_ = separator == kBlanks ? 0 : stretching_;
}

bool Layout::split(std::string_view line, Cells& cells) const {
  if (!split_cells(line, separator, cells)) return false;
  while (cells.size() > columns.size() && cells.back().empty()) cells.pop_back();
  if (cells.size() > columns.size() && stretching_ >= 0) {
    const auto first = cells.begin() + stretching_;
    const auto last = first + static_cast<std::ptrdiff_t>(cells.size() - columns.size());
    *last = spanning(*first, *last);
    cells.erase(first, last);
  } else if (cells.size() > columns.size() && separator == ',' && contains(line, ", ")) {
    mend_decimal_commas(cells);
  }
  return cells.size() == columns.size();
}

bool Layout::holds_readings(const Cells& cells) const {
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const std::string_view text = cells[i];
    if (!columns[i].holds_readings() || text.empty()) continue;
    if (is_digit(text[0]) || parse_quantity(text, DecimalMark::point) || parse_flag(text)) return true;
    if (text.size() > 1 && text[0] == 'P' && is_digit(text[1])) return true;
    // Signs alone are a rule or a row of units, unless they are a monitor's dash.
    if (parse_absence(text) && (text == "-" || std::ranges::any_of(text, is_letter))) return true;
  }
  return false;
}

bool Layout::take_units(const Cells& cells) {
  std::size_t units = 0;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (!columns[i].holds_metric() || cells[i].empty() || cells[i] == "-") continue;
    if (!is_unit(cells[i])) return false;
    ++units;
  }
  for (std::size_t i = 0; i < columns.size(); ++i) {
    Column& column = columns[i];
    if (column.holds_metric() && column.scale == 0)
      column.scale = unit_scale(cells[i], column.info().unit).value_or(0);
  }
  return units > 0;
}

std::string_view Layout::stamp(const Cells& cells, std::string& storage) const {
  const std::string_view time = cell(cells, Role::time);
  // Only a time of day needs the date.
  if (!has(Role::date) || !contains(time.substr(0, 3), ":")) return time;
  return storage.assign(cell(cells, Role::date)).append(" ").append(time);
}

std::string Layout::stamp_title() const {
  const auto title = [&](Role role) { return has(role) ? columns[place_of(role)].title : std::string(); };
  return title(Role::time) + "," + title(Role::date);
}

void Layout::tell(Notes& notes) const {
  std::vector<std::string> ignored;
  std::vector<std::string> per_second;
  for (const Column& column : columns) {
    if (column.role == Role::ignored && column.title != "-")
      ignored.push_back(column.title.empty() ? "(no name)" : column.title);
    if (column.holds_metric() && squash(column.title).ends_with("bps")) per_second.push_back(column.title);
    if (column.role == Role::host_metric && names_anyones_memory(column))
      notes.say_of("Read as the host's memory, since the card's columns start with gpu", column.title);
    if (column.role == Role::index && squash(column.title).ends_with("rank"))
      notes.say_of("Each rank was read as one card", column.title);
  }
  if (has(Role::pid)) notes.say("A card's figures are the sums over its processes.");
  if (!ignored.empty()) notes.say(strf("Ignored columns: {}.", list_some(ignored)));
  if (!per_second.empty()) notes.say(strf("Read as bytes, not bits, per second: {}.", list_some(per_second)));
}

}  // namespace gpuwhy::logs
