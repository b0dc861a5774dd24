// Timestamps, in the spellings that tools, scripts and spreadsheets give them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "logs/open_log.hpp"

namespace gpuwhy::logs {

using Timing = FrameSource::Timing;

constexpr std::int64_t kLatestTimeNs = 7'258'118'400'000'000'000;  // The year 2200.

// Where a log without dates starts: a local midnight.
std::int64_t made_up_start_ns();

// Reads one log's stamps in order: it carries the date order, and the day for stamps that have none.
class StampReader {
 public:
  explicit StampReader(DateOrder order = DateOrder::unknown) : order_(order) {}

  std::optional<std::int64_t> read(std::string_view text);

  // Look-ahead: a day above 12 settles the date order.
  void learn_order(std::string_view text);
  // The unit of stamps that are plain numbers; 0 tells it from their size.
  void set_number_unit(double seconds) { number_unit_seconds_ = seconds; }
  void expect_spreadsheet_days() { spreadsheet_days_ = true; }
  // A title such as "time_utc" or "Time (GMT+8)" gives the zone of stamps that name none.
  void learn_zone(std::string_view title);

  Timing timing() const { return timing_; }  // Of the stamps read so far; `assumed` before the first.
  // Set when the last read() failed because only the user can say what the text means.
  const std::optional<Error>& doubt() const { return doubt_; }

  struct Parts;

 private:
  std::optional<std::int64_t> read_number(std::string_view text);
  std::optional<std::int64_t> read_anew(std::string_view text);
  std::optional<std::int64_t> minute_ns(const Parts& parts, std::string_view text);
  std::int64_t local_ns(std::int64_t civil_seconds);
  std::int64_t unwrapped(std::int64_t within_period_ns, std::int64_t period_ns);
  bool keeps_to(Timing timing);

  DateOrder order_;
  double number_unit_seconds_ = 0;
  bool spreadsheet_days_ = false;
  std::optional<int> zone_minutes_;
  Timing timing_ = Timing::assumed;
  std::optional<Error> doubt_;

  // Most stamps differ from the last one only in their seconds.
  std::string before_seconds_;
  std::string after_seconds_;
  std::int64_t minute_ns_ = 0;

  std::int64_t cached_hour_ = -1;
  std::int64_t cached_offset_seconds_ = 0;
  std::int64_t wrapped_ns_ = 0;
  std::int64_t last_within_period_ns_ = 0;
};

// Whether the text is a date, a time of day or a Unix time. A small number is not.
bool is_stamp(std::string_view text);

}  // namespace gpuwhy::logs
