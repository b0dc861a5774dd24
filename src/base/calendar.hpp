// Moments as text. All times are nanoseconds since the Unix epoch.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace gpuwhy {

std::string format_utc(std::int64_t time_ns);  // "2026-01-31T12:00:00.000Z"
std::string format_local(std::int64_t time_ns, const char* strftime_pattern = "%Y-%m-%d %H:%M:%S");

// A moment as typed for --since: "now"; "2h" or "2h ago" (before `now_ns`); "03:00" or "03:00:15" (the last
// such time up to `now_ns`); "2026-01-31", with an optional time and then "Z" or "+01:00"; "@1769860800";
// "today" or "yesterday", with an optional time. Without a zone the time is local.
Result<std::int64_t> parse_moment(std::string_view text, std::int64_t now_ns);

}  // namespace gpuwhy
