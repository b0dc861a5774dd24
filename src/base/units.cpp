#include "base/units.hpp"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <optional>
#include <utility>

#include "base/format.hpp"
#include "base/text.hpp"

namespace gpuwhy {
namespace {

using UnitTable = std::initializer_list<std::pair<std::string_view, double>>;

// Removes a number and its unit from the front of `text`.
std::optional<double> take_quantity(std::string_view& text, UnitTable units) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789."));
  text = trim(text.substr(digits.size()));
  const std::string_view unit = text.substr(0, text.find_first_of("0123456789. "));
  text = trim(text.substr(unit.size()));
  const auto number = parse_double(digits);
  if (!number || (unit.empty() && !text.empty())) return std::nullopt;
  for (const auto& [name, factor] : units) {
    if (to_lower(unit) == name) return *number * factor;
  }
  return std::nullopt;
}

std::string scaled(double value, double step, std::initializer_list<std::string_view> units) {
  const auto* unit = units.begin();
  for (; std::abs(value) >= 999.5 && unit + 1 != units.end(); ++unit) value /= step;
  const bool whole = unit == units.begin() || std::abs(value) >= 99.95;
  return strf("{:.{}f} {}", value, whole ? 0 : 1, *unit);
}

// The two largest units of a time of a minute or more.
struct Coarse {
  std::int64_t major, minor;
  int scale;  // 0 minutes, 1 hours, 2 days
};

Coarse coarse(double seconds) {
  const std::int64_t s = std::llround(std::min(seconds, 1e12));
  if (s < 3600) return {s / 60, s % 60, 0};
  if (s < 86400) return {s / 3600, s % 3600 / 60, 1};
  return {s / 86400, s % 86400 / 3600, 2};
}

std::string format_length(double seconds) {
  if (seconds > 0 && seconds < 0.9995) return strf("{:.0f} ms", seconds * 1000);
  if (seconds < 59.5) return strf("{:.2g} s", seconds);
  constexpr std::string_view kUnits[] = {"s", "min", "h", "d"};
  const Coarse time = coarse(seconds);
  const std::string major = strf("{} {}", time.major, kUnits[time.scale + 1]);
  return time.minor == 0 ? major : strf("{} {} {}", major, time.minor, kUnits[time.scale]);
}

}  // namespace

std::int64_t to_ns(double seconds) { return std::llround(seconds * 1e9); }

Result<std::int64_t> parse_duration_ns(std::string_view text) {
  std::string_view rest = trim(text);
  // Only a lone number may lack its unit: whoever types "1h30" does not mean 30 seconds.
  const bool ends_bare =
      !rest.empty() && !parse_double(rest) && rest.find_last_of("0123456789.") == rest.size() - 1;
  double seconds = 0;
  do {
    const auto part = take_quantity(
        rest,
        {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}, {"w", 604800}});
    if (!part || ends_bare)
      return wrong_call(strf("'{}' is not a duration; write it like 250ms, 10s, 5m, 2h or 30d", text));
    seconds += *part;
  } while (!rest.empty());
  if (seconds > 100 * 365.25 * 86400) return wrong_call(strf("'{}' is longer than 100 years", text));
  return to_ns(seconds);
}

Result<double> parse_bytes(std::string_view text) {
  std::string_view rest = trim(text);
  const auto bytes = take_quantity(rest, {{"", 1},
                                          {"b", 1},
                                          {"k", kKiB},
                                          {"kib", kKiB},
                                          {"kb", 1e3},
                                          {"m", kMiB},
                                          {"mib", kMiB},
                                          {"mb", 1e6},
                                          {"gib", kGiB},
                                          {"g", kGiB},
                                          {"t", kKiB * kGiB},
                                          {"tib", kKiB * kGiB},
                                          {"gb", 1e9},
                                          {"tb", 1e12}});
  if (!bytes || !rest.empty() || *bytes > 1e18) {
    return wrong_call(strf("'{}' is not a size; write it like 512MiB or 20GiB", text));
  }
  return *bytes;
}

std::string format_bytes(double bytes) {
  return scaled(bytes, 1024, {"B", "KiB", "MiB", "GiB", "TiB", "PiB"});
}

std::string format_byte_rate(double per_second) {
  return scaled(per_second, 1000, {"B/s", "kB/s", "MB/s", "GB/s", "TB/s"});
}

std::string format_percent(double ratio) {
  const double percent = ratio * 100;
  return strf("{:.{}f} %", percent, percent >= 0.05 && percent < 0.95 ? 1 : 0);
}

std::string format_duration(double seconds) {
  return (seconds < 0 ? "-" : "") + format_length(std::abs(seconds));
}

std::string format_age(double seconds) {
  if (seconds < 59.5) return strf("{:.0f}s", seconds);
  const Coarse time = coarse(seconds);
  const char major = "mhd"[time.scale];
  if (time.scale == 0 || time.minor == 0 || time.major > 99) return strf("{}{}", time.major, major);
  return strf("{}{}{}{}", time.major, major, time.minor, "smh"[time.scale]);
}

std::string format_megahertz(double hertz) { return strf("{:.0f} MHz", hertz / 1e6); }

std::string format_energy(double joules) {
  if (joules < 3600) return strf("{:.0f} J", joules);
  return joules < 3.6e6 ? strf("{:.1f} Wh", joules / 3600) : strf("{:.2f} kWh", joules / 3.6e6);
}

}  // namespace gpuwhy
