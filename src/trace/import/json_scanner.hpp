// Pulls JSON from a stream through a small buffer. Unlike a general parser it keeps numbers as text, reads a
// document that is cut short, and accepts what profilers write into strings: any bytes, and stray
// backslashes.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "logs/byte_source.hpp"

namespace gpuwhy::trace {

constexpr int kMaxJsonDepth = 128;
constexpr std::size_t kFirstJsonBufferBytes = std::size_t{256} << 10U;
constexpr std::size_t kMaxJsonPieceBytes = std::size_t{64} << 20U;  // One event, or one string.

// Thrown by the scanner, and caught by the importer.
struct JsonFault {
  std::uint64_t offset = 0;
  std::string cause;  // Empty if the text just ended.
};

// All but piece() must be called inside piece(), and the views that they give last until it returns.
class JsonScanner {
 public:
  explicit JsonScanner(logs::ByteSource& source);

  // Calls `read`, and again from the same place with more text if the buffer ends inside it. So `read` must
  // change nothing until it has scanned all that it needs.
  template <typename Read>
  auto piece(Read read) {
    for (;;) {
      const char* const start = at_;
      try {
        return read();
      } catch (const BufferEnded&) {
        refill(start);
      }
    }
  }

  // The next character that is not white space.
  [[gnu::always_inline]] char peek() {
    const char* at = at_;
    if (*at == ' ') ++at;
    if (*at <= ' ') {
      at = after_white_space(at);
      if (at == end_) throw BufferEnded();
    }
    at_ = at;
    return *at;
  }
  [[gnu::always_inline]] bool take(char wanted) {
    if (*at_ != wanted && peek() != wanted) return false;
    ++at_;
    return true;
  }
  [[gnu::always_inline]] void expect(char wanted, const char* what) {
    if (!take(wanted)) fail_expecting(what);
  }

  // Between the quotes, with escapes as they stand.
  [[gnu::always_inline]] std::string_view string() {
    expect('"', "a string");
    const char* const start = at_;
    const char* at = find_quote_or_backslash(start);
    while (*at == '\\') at = find_quote_or_backslash(at + 2);
    if (at >= end_) throw BufferEnded();
    at_ = at + 1;
    return {start, at};
  }
  [[gnu::always_inline]] std::string_view key() {
    const std::string_view name = string();
    expect(':', "':'");
    return name;
  }
  // The text of any value; of a string, without its quotes.
  [[gnu::always_inline]] std::string_view value(int depth) {
    const char first = peek();
    if (first == '"') return string();
    if (first >= '0' && first <= '9') {
      const char* at = after_digits(at_);
      if (*at == '.') at = after_digits(at + 1);
      if (*at == ',') return {std::exchange(at_, at), at};
    }
    return first == '{' || first == '[' ? container(depth) : scalar();
  }
  // `member(key)` must scan the value.
  template <typename Member>
  void object(Member member) {
    expect('{', "'{'");
    if (take('}')) return;
    do {
      member(key());
    } while (take(','));
    expect('}', "',' or '}'");
  }

  const char* position() const { return at_; }
  void move_to(const char* position) { at_ = position; }

  // How far ahead `text` next begins, if that is within `most_bytes`.
  std::optional<std::size_t> distance_to(std::string_view text, std::size_t most_bytes) const;
  bool take(std::string_view word);

  // These two are called outside piece().
  void skip_value_of_any_size(int depth);
  bool at_end_of_text();

  [[noreturn]] void fail(std::string cause) const;
  [[noreturn]] void fail_expecting(const char* what) const;

 private:
  struct BufferEnded {};

  // The first byte for which `stops` holds. It is given a byte, or sixteen at once. A zero and then quotes
  // follow the text in the buffer, so each search stops.
  template <typename Stops>
  [[gnu::always_inline]] static const char* find(const char* at, Stops stops) {
#ifdef __SSE2__
    using Bytes = signed char __attribute__((vector_size(16)));
    for (;; at += sizeof(Bytes)) {
      Bytes bytes;
      std::memcpy(&bytes, at, sizeof bytes);
      const int found = _mm_movemask_epi8(reinterpret_cast<__m128i>(stops(bytes)));
      if (found != 0) return at + __builtin_ctz(static_cast<unsigned>(found));
    }
#else
    while (!stops(*at)) ++at;
    return at;
#endif
  }
  [[gnu::always_inline]] static const char* find_quote_or_backslash(const char* at) {
    return find(at, [](auto c) { return (c == '"') | (c == '\\'); });
  }
  [[gnu::always_inline]] static const char* after_white_space(const char* at) {
    return find(at, [](auto c) { return (c != ' ') & (c != '\n') & (c != '\t') & (c != '\r'); });
  }
  [[gnu::always_inline]] static const char* after_digits(const char* at) {
    return find(at, [](auto c) { return (c < '0') | (c > '9'); });
  }

  std::string_view scalar();
  std::string_view container(int depth);
  void check_depth(int depth) const;
  void refill(const char* keep_from);
  std::uint64_t offset_of(const char* at) const {
    return passed_ + static_cast<std::uint64_t>(at - buffer_.data());
  }

  logs::ByteSource& source_;
  std::vector<char> buffer_;
  const char* at_;
  const char* end_;
  std::uint64_t passed_ = 0;  // Bytes before the buffer.
};

// A string's text, which is in `scratch` if it had escapes.
std::string_view unescape(std::string_view raw, std::string& scratch);

// A decimal number times 10^`shift`, rounded, without passing through a double. Nothing if it is no number,
// or does not fit.
std::optional<std::int64_t> parse_scaled(std::string_view text, int shift);

}  // namespace gpuwhy::trace
