#include "trace/import/json_scanner.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/format.hpp"
#include "base/safe_text.hpp"

namespace gpuwhy::trace {
namespace {

constexpr std::size_t kPaddingBytes = 32;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

std::optional<char32_t> take_code_unit(std::string_view& text) {
  unsigned unit = 0;
  if (text.size() < 6 || !text.starts_with("\\u")) return {};
  if (std::from_chars(&text[2], &text[2] + 4, unit, 16).ptr != &text[2] + 4) return {};
  text.remove_prefix(6);
  return unit;
}

char32_t join_surrogates(char32_t unit, std::string_view& text) {
  if (unit >> 11U != 0x1B) return unit;
  std::string_view rest = text;
  const auto low = take_code_unit(rest);
  if (unit >= 0xDC00 || !low || *low >> 10U != 0x37) return kReplacementCharacter;
  text = rest;
  return 0x10000 + ((unit & 0x3FFU) << 10U) + (*low & 0x3FFU);
}

// With any exponent, and any number of digits.
std::optional<std::int64_t> parse_scaled_slowly(std::string_view text, int shift) {
  if (const std::size_t e = text.find_first_of("eE"); e != text.npos) {
    std::string_view digits = text.substr(e + 1);
    if (digits.starts_with('+')) digits.remove_prefix(1);
    std::int16_t exponent = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), exponent);
    if (error != std::errc() || end != digits.end()) return {};
    shift += exponent;
    text = text.substr(0, e);
  }
  const std::size_t point = std::min(text.find('.'), text.size());
  std::string digits(text);
  digits.erase(point, 1);
  if (digits.empty() || !std::ranges::all_of(digits, is_digit)) return {};
  const std::int64_t whole = static_cast<std::int64_t>(point) + shift;
  if (whole < 0) return 0;
  digits.resize(static_cast<std::size_t>(whole) + 1, '0');
  std::int64_t value = 0;
  if (std::from_chars(digits.data(), &digits.back(), value).ec == std::errc::result_out_of_range) return {};
  return digits.back() >= '5' && value < INT64_MAX ? value + 1 : value;
}

}  // namespace

JsonScanner::JsonScanner(logs::ByteSource& source)
    : source_(source), buffer_(kFirstJsonBufferBytes + kPaddingBytes), at_(buffer_.data()), end_(at_) {}

void JsonScanner::fail(std::string cause) const { throw JsonFault{offset_of(at_), std::move(cause)}; }

void JsonScanner::fail_expecting(const char* what) const {
  const auto found = static_cast<unsigned char>(*at_);
  fail(found > ' ' && found < 0x7F ? strf("expected {}, and found '{}'", what, *at_)
                                   : strf("expected {}, and found byte 0x{:02x}", what, found));
}

void JsonScanner::check_depth(int depth) const {
  if (depth >= kMaxJsonDepth) fail(strf("it nests more than {} deep, which is the limit", kMaxJsonDepth));
}

void JsonScanner::refill(const char* keep_from) {
  keep_from = after_white_space(keep_from);
  const auto kept = static_cast<std::size_t>(end_ - keep_from);
  passed_ = offset_of(keep_from);
  if (kept >= kMaxJsonPieceBytes) {
    throw JsonFault{passed_, strf("one event or string is longer than {} MiB, which is the limit",
                                  kMaxJsonPieceBytes >> 20U)};
  }
  std::memmove(buffer_.data(), keep_from, kept);
  if (kept + kPaddingBytes == buffer_.size()) buffer_.resize(2 * kept + kPaddingBytes);
  std::size_t size = kept;
  while (size + kPaddingBytes < buffer_.size()) {
    const auto count = source_.read(std::span(buffer_).subspan(size, buffer_.size() - kPaddingBytes - size));
    if (!count) throw JsonFault{passed_ + size, count.error().message};
    if (*count == 0) break;
    size += *count;
  }
  std::fill_n(&buffer_[size], kPaddingBytes, '"');
  buffer_[size] = '\0';
  at_ = buffer_.data();
  end_ = at_ + size;
  if (size == kept) throw JsonFault{passed_ + size};
}

std::optional<std::size_t> JsonScanner::distance_to(std::string_view text, std::size_t most_bytes) const {
  const std::string_view ahead = std::string_view(at_, end_).substr(0, most_bytes);
  if (const std::size_t at = ahead.find(text); at != ahead.npos) return at;
  if (ahead.size() < most_bytes) throw BufferEnded();
  return {};
}

bool JsonScanner::take(std::string_view word) {
  if (peek() != word[0] || !distance_to(word, word.size())) return false;
  at_ += word.size();
  return true;
}

std::string_view JsonScanner::scalar() {
  const char* const start = at_;
  const char* const digits = *start == '-' ? start + 1 : start;
  const char* at = after_digits(digits);
  const bool is_number = at != digits;
  if (is_number) {
    if (*at == '.') at = after_digits(at + 1);
    if (*at == 'e' || *at == 'E') at = after_digits(at[1] == '+' || at[1] == '-' ? at + 2 : at + 1);
  } else {
    while ((*at >= 'a' && *at <= 'z') || (*at >= 'A' && *at <= 'Z')) ++at;
  }
  if (at == end_) throw BufferEnded();
  if (!is_number) {
    // Kineto prints a bandwidth of "inf" for a copy that took no time, and Python writes NaN.
    constexpr std::array<std::string_view, 7> kWords = {"true", "false",    "null", "inf",
                                                        "nan",  "Infinity", "NaN"};
    if (std::ranges::find(kWords, std::string_view(digits, at)) == kWords.end()) fail_expecting("a value");
  }
  at_ = at;
  return {start, at};
}

std::string_view JsonScanner::container(int depth) {
  check_depth(depth);
  const char* const start = at_;
  if (*start == '{') {
    object([&](std::string_view) { value(depth + 1); });
  } else if (++at_; !take(']')) {
    do {
      value(depth + 1);
    } while (take(','));
    expect(']', "',' or ']'");
  }
  return {start, at_};
}

void JsonScanner::skip_value_of_any_size(int depth) {
  const char first = piece([&] { return peek(); });
  if (first != '{' && first != '[') {
    piece([&] { value(depth); });
    return;
  }
  check_depth(depth);
  ++at_;
  const char last = first == '{' ? '}' : ']';
  if (piece([&] { return take(last); })) return;
  do {
    if (first == '{') piece([&] { key(); });
    skip_value_of_any_size(depth + 1);
  } while (piece([&] { return take(','); }));
  piece([&] { expect(last, first == '{' ? "',' or '}'" : "',' or ']'"); });
}

bool JsonScanner::at_end_of_text() {
  try {
    while (piece([&] { return peek(); }) == '\0') ++at_;  // Some file systems pad a file.
    return false;
  } catch (const JsonFault& fault) {
    if (fault.cause.empty()) return true;
    throw;
  }
}

std::string_view unescape(std::string_view raw, std::string& scratch) {
  if (raw.find('\\') == raw.npos) return raw;
  constexpr std::string_view kLetters = "\"\\/bfnrt";
  constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";
  scratch.clear();
  while (!raw.empty()) {
    const std::size_t letter = raw.size() > 1 && raw[0] == '\\' ? kLetters.find(raw[1]) : raw.npos;
    if (letter != raw.npos) {
      scratch += kMeanings[letter];
      raw.remove_prefix(2);
    } else if (const auto unit = take_code_unit(raw)) {
      append_utf8(scratch, join_surrogates(*unit, raw));
    } else {
      scratch += raw[0];
      raw.remove_prefix(1);
    }
  }
  return scratch;
}

std::optional<std::int64_t> parse_scaled(std::string_view text, int shift) {
  const bool negative = text.starts_with('-');
  if (negative) text.remove_prefix(1);
  const char* at = text.begin();
  std::uint64_t value = 0;
  for (; at != text.end() && is_digit(*at); ++at) value = value * 10 + static_cast<unsigned>(*at - '0');
  const std::ptrdiff_t whole_digits = at - text.begin();
  if (whole_digits == 0) return {};
  const bool has_point = at != text.end() && *at == '.';
  if (has_point) ++at;
  for (int place = 0; place < shift; ++place) {
    value *= 10;
    if (has_point && at != text.end() && is_digit(*at)) value += static_cast<unsigned>(*at++ - '0');
  }
  std::optional<std::int64_t> result = static_cast<std::int64_t>(value);
  if (at != text.end() || whole_digits + shift > 19 || *result < 0) result = parse_scaled_slowly(text, shift);
  return result && negative ? -*result : result;
}

}  // namespace gpuwhy::trace
