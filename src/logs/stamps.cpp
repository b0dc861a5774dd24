#include "logs/stamps.hpp"

#include <array>
#include <chrono>
#include <cmath>
#include <ctime>

#include "base/format.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "logs/notes.hpp"
#include "logs/values.hpp"

namespace gpuwhy::logs {

struct StampReader::Parts {
  std::array<int, 6> numbers{};  // Those outside the time of day, as written.
  std::size_t count = 0;
  int named_month = 0;
  bool dotted = false;
  int hour = 0;
  int minute = 0;
  std::int64_t seconds_ns = 0;
  std::size_t seconds_start = 0;  // Where the seconds stand in the text; both 0 without them.
  std::size_t seconds_end = 0;
  bool has_time = false;
  bool lacks_hour = false;  // "28:27.2": what a spreadsheet leaves of nvidia-smi's stamps.
  std::optional<int> zone_minutes;
};

namespace {

using Parts = StampReader::Parts;

constexpr std::int64_t kHourNs = 3600 * kNsPerSecond;
constexpr std::int64_t kDaySeconds = 86400;
constexpr int kMadeUpYear = 2000;

std::string_view take_while(std::string_view& text, bool (*belongs)(char)) {
  std::size_t length = 0;
  while (length < text.size() && belongs(text[length])) ++length;
  const std::string_view taken = text.substr(0, length);
  text.remove_prefix(length);
  return taken;
}

int small_number(std::string_view digits) {
  int value = 0;
  for (const char c : digits.substr(0, 9)) value = value * 10 + (c - '0');
  return value;
}

// Takes ".25" or ",25" if it comes next.
std::int64_t take_fraction_ns(std::string_view& text) {
  if (text.size() < 2 || (text[0] != '.' && text[0] != ',') || !is_digit(text[1])) return 0;
  static constexpr std::int64_t kDigitNs[] = {100'000'000, 10'000'000, 1'000'000, 100'000, 10'000,
                                              1'000,       100,        10,        1};
  std::int64_t ns = 0;
  std::size_t at = 1;
  for (; at < text.size() && is_digit(text[at]); ++at) {
    if (at <= std::size(kDigitNs)) ns += (text[at] - '0') * kDigitNs[at - 1];
  }
  text.remove_prefix(at);
  return ns;
}

// `rest` starts at the colon after the hour.
bool take_time(std::string_view hour, std::string_view& rest, std::size_t text_size, Parts& parts) {
  rest.remove_prefix(1);
  const std::string_view minute = take_while(rest, is_digit);
  if (parts.has_time || hour.size() > 2 || minute.empty() || minute.size() > 2) return false;
  parts.has_time = true;
  parts.hour = small_number(hour);
  parts.minute = small_number(minute);
  if (rest.starts_with(':')) {
    rest.remove_prefix(1);
    parts.seconds_start = text_size - rest.size();
    const std::string_view second = take_while(rest, is_digit);
    if (second.empty() || second.size() > 2) return false;
    parts.seconds_ns = small_number(second) * kNsPerSecond + take_fraction_ns(rest);
    parts.seconds_end = text_size - rest.size();
  } else if (rest.starts_with('.') || (rest.starts_with(',') && parts.count == 0)) {
    parts.lacks_hour = true;
    parts.seconds_ns = parts.minute * kNsPerSecond + take_fraction_ns(rest);
    parts.minute = std::exchange(parts.hour, 0);
  }
  return true;
}

// `rest` starts at the sign.
bool take_zone(std::string_view& rest, Parts& parts) {
  const int sign = rest[0] == '-' ? -1 : 1;
  rest.remove_prefix(1);
  const std::string_view digits = take_while(rest, is_digit);
  int minutes = digits.size() == 4 ? small_number(digits.substr(2)) : 0;
  if (rest.starts_with(':')) {
    rest.remove_prefix(1);
    minutes = small_number(take_while(rest, is_digit));
  }
  const int hours = small_number(digits.substr(0, 2));
  if (digits.empty() || digits.size() == 3 || digits.size() > 4 || hours > 14 || minutes > 59) return false;
  parts.zone_minutes = sign * (hours * 60 + minutes);
  return true;
}

bool apply_word(std::string_view word, Parts& parts) {
  static constexpr std::string_view kMonths[] = {"january",   "february", "march",    "april",
                                                 "may",       "june",     "july",     "august",
                                                 "september", "october",  "november", "december"};
  const std::string lower = to_lower(word);
  for (int month = 0; month < 12 && lower.size() >= 3; ++month) {
    if (kMonths[month].starts_with(lower)) return std::exchange(parts.named_month, month + 1) == 0;
  }
  if (parts.has_time && (lower == "am" || lower == "pm")) {
    if (parts.hour > 12) return false;
    parts.hour = parts.hour % 12 + (lower == "pm" ? 12 : 0);
    return true;
  }
  if (is_among(lower, "z utc gmt")) {
    parts.zone_minutes = parts.zone_minutes.value_or(0);
    return true;
  }
  // Other zones' abbreviations are not unique, so such a time counts as local.
  const bool zone = parts.has_time && word.size() >= 3 && word.size() <= 5 && word.ends_with('T');
  return zone || is_among(lower,
                          "t at st nd rd th mon tue wed thu fri sat sun monday tuesday wednesday "
                          "thursday friday saturday sunday");
}

// Adds a number, or those that "20260131", "120000" and "20260131120000" run together.
bool add_numbers(std::string_view digits, Parts& parts) {
  const bool packed = parts.count == 0 ? digits.size() == 8 || digits.size() == 14 : digits.size() == 6;
  if (!packed && digits.size() > 4) return false;
  while (!digits.empty()) {
    if (parts.count == parts.numbers.size()) return false;
    const std::string_view one = packed ? digits.substr(0, parts.count == 0 ? 4 : 2) : digits;
    parts.numbers[parts.count++] = small_number(one);
    digits.remove_prefix(one.size());
  }
  return true;
}

std::optional<Parts> split_stamp(std::string_view text) {
  if (text.size() > 64) return std::nullopt;
  Parts parts;
  for (std::string_view rest = text; !rest.empty();) {
    bool fine = true;
    if (is_digit(rest[0])) {
      const std::string_view digits = take_while(rest, is_digit);
      fine = rest.starts_with(':') ? take_time(digits, rest, text.size(), parts) : add_numbers(digits, parts);
      if (parts.count == 6 && !parts.has_time) {
        parts.count = 3;
        parts.has_time = true;
        parts.hour = parts.numbers[3];
        parts.minute = parts.numbers[4];
        parts.seconds_ns = parts.numbers[5] * kNsPerSecond + take_fraction_ns(rest);
      }
    } else if (is_letter(rest[0])) {
      fine = apply_word(take_while(rest, is_letter), parts);
    } else if (parts.has_time &&
               (rest[0] == '+' || (rest[0] == '-' && parts.count != 1 && parts.count != 2) ||
                (rest[0] == '-' && parts.named_month != 0))) {
      fine = take_zone(rest, parts);
    } else {
      parts.dotted = parts.dotted || (rest[0] == '.' && parts.count == 1);
      fine = contains(" -/.,_[]()", rest.substr(0, 1)) || static_cast<unsigned char>(rest[0]) > 127;
      rest.remove_prefix(1);
    }
    if (!fine) return std::nullopt;
  }
  const bool has_date = parts.named_month != 0 ? parts.count == 1 || parts.count == 2 : parts.count == 3;
  if (!has_date && (parts.count > 0 || parts.named_month != 0 || !parts.has_time)) return std::nullopt;
  if (parts.hour > 23 || parts.minute > 59 || parts.seconds_ns >= 61 * kNsPerSecond) return std::nullopt;
  return parts;
}

bool year_is_last(const Parts& parts) { return parts.count == 3 && parts.numbers[0] <= 31; }

DateOrder order_shown_by(const Parts& parts) {
  if (!year_is_last(parts)) return DateOrder::unknown;
  if (parts.numbers[1] > 12) return DateOrder::mdy;
  return parts.numbers[0] > 12 || parts.dotted ? DateOrder::dmy : DateOrder::unknown;
}

// The date's midnight, as if it were in UTC.
std::optional<std::int64_t> civil_seconds(const Parts& parts, DateOrder order) {
  int year = parts.numbers[0];
  int month = parts.numbers[1];
  int day = parts.numbers[2];
  if (parts.named_month != 0) {
    month = parts.named_month;
    day = parts.numbers[0];
    year = parts.count == 2 ? parts.numbers[1] : kMadeUpYear;
    if (day > 31) std::swap(day, year);
  } else if (year_is_last(parts)) {
    std::swap(year, day);
    if (order == DateOrder::mdy) std::swap(day, month);
  }
  if (year < 100) year += 2000;
  if (year < 1970 || year >= 2200 || month < 1 || month > 12) return std::nullopt;
  const std::chrono::year_month_day date = std::chrono::year(year) / month / day;
  if (day > 31 || !date.ok()) return std::nullopt;
  return std::chrono::sys_days(date).time_since_epoch().count() * kDaySeconds;
}

}  // namespace

std::int64_t made_up_start_ns() {
  std::tm date{.tm_mday = 1, .tm_year = kMadeUpYear - 1900, .tm_isdst = -1};
  return mktime(&date) * kNsPerSecond;
}

bool StampReader::keeps_to(Timing timing) {
  if (timing_ == Timing::assumed) {
    timing_ = timing;
    if (timing != Timing::dated) wrapped_ns_ = made_up_start_ns();
  }
  return timing_ == timing;
}

std::int64_t StampReader::local_ns(std::int64_t civil_seconds) {
  if (zone_minutes_) return (civil_seconds - std::int64_t{*zone_minutes_} * 60) * kNsPerSecond;
  if (const std::int64_t hour = civil_seconds / 3600; hour != cached_hour_) {
    const std::time_t start = hour * 3600;
    std::tm fields{};
    gmtime_r(&start, &fields);
    fields.tm_isdst = -1;
    cached_hour_ = hour;
    cached_offset_seconds_ = mktime(&fields) - start;
  }
  return (civil_seconds + cached_offset_seconds_) * kNsPerSecond;
}

std::int64_t StampReader::unwrapped(std::int64_t within_period_ns, std::int64_t period_ns) {
  // A short step back is a clock being set; a long one is the next day, or hour.
  if (within_period_ns < last_within_period_ns_ - period_ns / 12 && wrapped_ns_ < kLatestTimeNs)
    wrapped_ns_ += period_ns;
  last_within_period_ns_ = within_period_ns;
  return wrapped_ns_ + within_period_ns;
}

std::optional<std::int64_t> StampReader::minute_ns(const Parts& parts, std::string_view text) {
  const std::int64_t of_day_seconds = parts.hour * 3600 + parts.minute * 60;
  if (parts.count == 0) {
    if (!keeps_to(parts.lacks_hour ? Timing::elapsed : Timing::time_of_day)) return std::nullopt;
    return unwrapped(of_day_seconds * kNsPerSecond, parts.lacks_hour ? kHourNs : 24 * kHourNs);
  }
  if (order_ == DateOrder::unknown) order_ = order_shown_by(parts);
  const std::optional<std::int64_t> midnight = civil_seconds(parts, order_);
  if (year_is_last(parts) && parts.numbers[0] != parts.numbers[1]) {
    if (midnight && order_ == DateOrder::unknown) {
      doubt_ = Error{quote(text) + " may have the day or the month first; pass --date-order dmy or mdy"};
    } else if (!midnight && civil_seconds(parts, order_shown_by(parts))) {
      doubt_ = Error{strf("{} does not have the {} first; check the dates and --date-order", quote(text),
                          order_ == DateOrder::dmy ? "day" : "month")};
    }
  }
  const bool has_year = parts.named_month == 0 || parts.count == 2;
  if (!midnight || doubt_ || !keeps_to(has_year ? Timing::dated : Timing::time_of_day)) return std::nullopt;
  if (!parts.zone_minutes) return local_ns(*midnight + of_day_seconds);
  return (*midnight + of_day_seconds - std::int64_t{*parts.zone_minutes} * 60) * kNsPerSecond;
}

std::optional<std::int64_t> StampReader::read_number(std::string_view text) {
  const std::optional<Quantity> quantity = parse_quantity(
      text, contains(text, ",") && !contains(text, ".") ? DecimalMark::comma : DecimalMark::point);
  if (!quantity || quantity->number < 0) return std::nullopt;
  const double number = quantity->number;
  const double unit =
      quantity->unit.empty() ? number_unit_seconds_ : unit_scale(quantity->unit, Unit::seconds).value_or(-1);
  if (unit < 0) return std::nullopt;
  if (spreadsheet_days_) {
    constexpr double kDaysBefore1970 = 25569;
    if (number < kDaysBefore1970 || number > 1e5 || !keeps_to(Timing::dated)) return std::nullopt;
    const std::int64_t ms = std::llround((number - kDaysBefore1970) * kDaySeconds * 1e3);
    return local_ns(ms / 1000) + ms % 1000 * kNsPerMs;
  }
  if (const double seconds = number * (unit > 0 ? unit : 1); seconds < 5e8)
    return keeps_to(Timing::elapsed) ? std::optional(wrapped_ns_ + std::llround(seconds * 1e9))
                                     : std::nullopt;
  for (const double per_second : {1.0, 1e3, 1e6, 1e9}) {
    if (number < 5e8 * per_second || number > 5e9 * per_second) continue;
    if (!keeps_to(Timing::dated)) break;
    return std::llround(number * (1e6 / per_second)) *
           1000;  // A double holds a Unix time to the microsecond.
  }
  return std::nullopt;
}

std::optional<std::int64_t> StampReader::read_anew(std::string_view text) {
  doubt_.reset();
  before_seconds_.clear();
  const bool packed_date = text.starts_with("20") && std::min(text.find('.'), text.size()) == 14;
  if (!packed_date && !contains(text, ":")) {
    if (const std::optional<std::int64_t> time_ns = read_number(text)) return time_ns;
  }
  const std::optional<Parts> parts = split_stamp(text);
  const std::optional<std::int64_t> minute = parts ? minute_ns(*parts, text) : std::nullopt;
  if (!minute) return std::nullopt;
  minute_ns_ = *minute;
  before_seconds_ = text.substr(0, parts->seconds_start);
  after_seconds_ = text.substr(parts->seconds_end);
  return *minute + parts->seconds_ns;
}

std::optional<std::int64_t> StampReader::read(std::string_view text) {
  const std::size_t at = before_seconds_.size();
  if (at > 0 && text.size() >= at + 2 && text.starts_with(before_seconds_) && text[at] >= '0' &&
      text[at] <= '5' && is_digit(text[at + 1])) {
    std::string_view rest = text.substr(at + 2);
    const std::int64_t seconds_ns = small_number(text.substr(at, 2)) * kNsPerSecond + take_fraction_ns(rest);
    if (rest == after_seconds_) return minute_ns_ + seconds_ns;
  }
  if (timing_ == Timing::dated && number_unit_seconds_ == 0 && text.size() >= 10 &&
      text[0] == '1') {  // Unix seconds.
    std::string_view rest = text;
    const std::string_view digits = take_while(rest, is_digit);
    const std::int64_t fraction_ns = take_fraction_ns(rest);
    if (digits.size() == 10 && rest.empty())
      return (1'000'000'000 + small_number(digits.substr(1))) * kNsPerSecond +
             (fraction_ns + 500) / 1000 * 1000;
  }
  return read_anew(text);
}

void StampReader::learn_order(std::string_view text) {
  if (order_ != DateOrder::unknown) return;
  if (const std::optional<Parts> parts = split_stamp(text)) order_ = order_shown_by(*parts);
}

void StampReader::learn_zone(std::string_view title) {
  zone_minutes_.reset();
  before_seconds_.clear();
  std::string lower = to_lower(title);
  std::erase(lower, ' ');
  constexpr std::string_view kMinusSign = "\u2212";
  if (const std::size_t sign = lower.find(kMinusSign); sign != std::string::npos)
    lower.replace(sign, kMinusSign.size(), "-");
  const std::size_t at = std::min(lower.find("utc"), lower.find("gmt"));
  if (at == std::string::npos) return;
  std::string_view rest = std::string_view(lower).substr(at + 3);
  Parts parts{.zone_minutes = 0};
  const bool has_offset = rest.size() > 1 && (rest[0] == '+' || rest[0] == '-') && is_digit(rest[1]);
  const int sign = has_offset && rest[0] == '-' ? -1 : 1;
  if (has_offset && !take_zone(rest, parts)) return;
  zone_minutes_ = parts.zone_minutes;
  if (!has_offset || rest.empty() || (rest[0] != '.' && rest[0] != ',')) return;
  // India is at 5.5 or 5.30, and Nepal at 5.75 or 5.45.
  rest.remove_prefix(1);
  const std::string_view fraction = take_while(rest, is_digit);
  const int minutes = is_among(fraction, "5 50 30") ? 30 : is_among(fraction, "75 45") ? 45 : 0;
  zone_minutes_ = parts.zone_minutes.value_or(0) + sign * minutes;
}

bool is_stamp(std::string_view text) {
  const std::optional<Parts> parts = split_stamp(text);
  if (parts && parts->has_time) return true;
  StampReader reader;
  return reader.read(text) && reader.timing() == Timing::dated;
}

}  // namespace gpuwhy::logs
