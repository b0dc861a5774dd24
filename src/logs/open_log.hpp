// Other tools' logs as frames. docs/logs.md lists the forms, the rules and the limits.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/result.hpp"
#include "model/frame_source.hpp"

namespace gpuwhy {

// How to read 01/02/2026. With `unknown` the log must settle it, by a day above 12.
enum class DateOrder : std::uint8_t { unknown, dmy, mdy };

struct LogOptions {
  std::vector<std::string> columns;           // --columns: names for a table's columns, in place of a header.
  std::optional<std::int64_t> interval_ns;    // --interval: the spacing of a log that has no times.
  DateOrder date_order = DateOrder::unknown;  // --date-order
  bool prompt = false;              // Frames are wanted as they come, at the price of a short look-ahead.
  std::function<void()> when_slow;  // Called once, if a pipe lasts over a second.
};

// Recognises the form by content, through gzip or xz. "-" is standard input, and pipes work: one also ends at
// stop_requested(). The source streams: its memory does not grow with the log.
Result<std::unique_ptr<FrameSource>> open_log(const std::string& path, const LogOptions& options);

}  // namespace gpuwhy
