#include "logs/line_reader.hpp"

#include <algorithm>
#include <cstring>

#include "base/clock.hpp"
#include "base/format.hpp"
#include "base/units.hpp"

namespace gpuwhy::logs {
namespace {

constexpr std::size_t kReadBytes = std::size_t{128} << 10U;  // Small enough to stay in the CPU's cache.

constexpr std::size_t kLongestEscape = 32;

// Reads that lie this far apart count as different samples.
constexpr std::int64_t kArrivalGapNs = 200 * kNsPerMs;
constexpr int kPromptArrivals = 10;

std::string_view bare(std::string_view line) {
  while (line.ends_with('\r')) line.remove_suffix(1);
  while (line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
  return line;
}

// The length of the whole "ESC [ ... letter" at the start of `text`, or 0.
std::size_t escape_length(std::string_view text) {
  if (!text.starts_with("\x1B[") && !text.starts_with("\x1B(")) return 0;
  const std::size_t last = text.substr(0, kLongestEscape).find_first_not_of("0123456789;?", 2);
  return last != std::string_view::npos && text[last] >= '@' && text[last] <= '~' ? last + 1 : 0;
}

// Returns the new size.
std::size_t clean(std::span<char> bytes) {
  const std::string_view text(bytes.data(), bytes.size());
  std::size_t kept = std::min({text.find('\x1B'), text.find("\xC2\xA0"), text.size()});
  for (std::size_t at = kept; at < text.size();) {
    const std::size_t escape = escape_length(text.substr(at));
    const bool no_break_space = text.substr(at).starts_with("\xC2\xA0");
    if (escape == 0) bytes[kept++] = no_break_space ? ' ' : text[at];
    at += escape > 0 ? escape : no_break_space ? 2 : 1;
  }
  return kept;
}

}  // namespace

Error line_too_long(std::uint64_t number) {
  return {strf("line {} is longer than {} MiB, the limit for a line of a log", number, kMaxLineBytes >> 20U)};
}

LineReader::LineReader(std::unique_ptr<ByteSource> bytes, bool prompt)
    : bytes_(std::move(bytes)), buffer_(std::max(kMaxLineBytes, kLookaheadBytes) + kReadBytes) {
  std::int64_t next_arrival_ns = 0;
  for (int arrivals = 0; !ended_ && end_ < kLookaheadBytes && arrivals < kPromptArrivals;) {
    fill();
    if (const std::int64_t now_ns = system_clock().steady_ns(); prompt && now_ns >= next_arrival_ns) {
      ++arrivals;
      next_arrival_ns = now_ns + kArrivalGapNs;
    }
  }
  if (std::ranges::count(head(), '\r') > 4 * std::ranges::count(head(), '\n')) line_end_ = '\r';
}

std::vector<std::string_view> LineReader::head_lines() const {
  std::vector<std::string_view> lines;
  for (std::string_view rest = head(); !rest.empty() && lines.size() < kLookaheadLines;) {
    const std::size_t length = std::min(rest.find(line_end_), rest.size());
    if (length == rest.size() && !ended_ && !lines.empty()) break;
    lines.push_back(bare(rest.substr(0, length)));
    rest.remove_prefix(std::min(length + 1, rest.size()));
  }
  return lines;
}

void LineReader::fill() {
  if (start_ > 0) std::memmove(buffer_.data(), buffer_.data() + start_, end_ - start_);
  end_ -= std::exchange(start_, 0);
  const Result<std::size_t> count = bytes_->read({buffer_.data() + end_, kReadBytes});
  if (!count) {
    error_ = count.error();
  } else {
    const std::size_t from = end_ - std::min(end_, kLongestEscape);  // A sequence may span two reads.
    end_ = from + clean({buffer_.data() + from, end_ + *count - from});
    total_ += *count;
  }
  if (total_ > kMaxLogBytes)
    error_ = Error{strf("it holds more than {} GiB, the limit for a log; split it", kMaxLogBytes >> 30U)};
  if (total_ - total_at_frame_ > kMaxBarrenBytes) {
    error_ = Error{strf("line {}: more than {} MiB have passed without a complete sample; cut that part out",
                        number_, kMaxBarrenBytes >> 20U)};
  }
  ended_ = error_ || *count == 0;
}

bool LineReader::next(std::string_view& line) {
  for (std::size_t searched = 0; !error_; fill()) {
    const std::string_view rest(buffer_.data() + start_, end_ - start_);
    const std::size_t length = std::min(rest.find(line_end_, searched), rest.size());
    if (length > kMaxLineBytes) {
      error_ = line_too_long(number_ + 1);
      break;
    }
    searched = length - std::min(length, kLongestEscape);
    if (length == rest.size() && !ended_) continue;
    if (rest.empty()) break;
    unterminated_ = length == rest.size() && !rest.ends_with('\r');
    start_ += std::min(length + 1, rest.size());
    line = bare(rest.substr(0, length));
    ++number_;
    return true;
  }
  return false;
}

}  // namespace gpuwhy::logs
