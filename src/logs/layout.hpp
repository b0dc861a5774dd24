// How a table with a row for each card, process or moment is laid out, and finding that from its start.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "logs/cells.hpp"
#include "logs/sweep.hpp"

namespace gpuwhy::logs {

class Layout {
 public:
  // Empty unless the titles name at least one reading.
  static std::optional<Layout> from_titles(std::vector<std::string> titles, char separator,
                                           bool commented = false);
  static std::optional<Layout> from_header(std::string_view line, char separator);

  // Cuts a line into exactly one cell for each column, if it has that many.
  bool split(std::string_view line, Cells& cells) const;
  // Whether the cells hold a reading, or say that there is none.
  bool holds_readings(const Cells& cells) const;
  // Takes the units from a row of them under the header.
  bool take_units(const Cells& cells);
  // For rows that `ts` or a shell loop has put a time before.
  void add_leading_time();

  bool has(Role role) const { return place_of(role) >= 0; }
  int place_of(Role role) const { return places_[static_cast<std::size_t>(role)]; }
  std::string_view cell(const Cells& cells, Role role) const {
    return has(role) ? cells[place_of(role)] : "";
  }
  std::string_view stamp(const Cells& cells, std::string& storage) const;
  std::string stamp_title() const;  // Of the columns that stamp() reads.
  void tell(Notes& notes) const;

  std::vector<Column> columns;
  char separator = ',';
  std::string description;
  bool names_cards = false;  // Its titles do, and a row holds them all.

 private:
  void index_columns();

  std::array<int, static_cast<std::size_t>(Role::kCount)> places_{};
  int stretching_ = -1;  // The column whose text may hold separators.
};

template <typename Visit>
void for_each_row(const Layout& layout, Lines head, Visit visit) {
  Cells cells;
  for (const std::string_view line : head) {
    if (!layout.split(line, cells) || !layout.holds_readings(cells)) continue;
    // A row of totals has a word for its time. It is no sample, and its sums must not decide a unit.
    if (!layout.has(Role::time) ||
        layout.cell(cells, Role::time).find_first_of("0123456789") != std::string_view::npos)
      visit(cells);
  }
}

// Decides each column's decimal mark and, where its title has no unit, its scale.
void settle_numbers(Layout& layout, Lines head, Notes& notes);

// What the start of a log says about its table.
struct TablePlan {
  Layout layout;
  std::string header;           // Empty when the columns were given or assumed.
  bool stamps_between = false;  // Lines of their own, as from `date`, carry the times.
  // Where no column tells cards apart, but rows come in bursts: their length, and the gap between them.
  int burst_rows = 1;
  std::int64_t burst_gap_ns = 0;
  bool processes_show_load = false;
};

Result<TablePlan> plan_table(Log& log, Lines head);

// For a table without a header. The error suggests --columns.
Result<Layout> guess_layout(Lines head, Notes& notes);

}  // namespace gpuwhy::logs
