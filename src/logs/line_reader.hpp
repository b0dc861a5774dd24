#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "logs/byte_source.hpp"

namespace gpuwhy::logs {

constexpr std::size_t kMaxLineBytes = std::size_t{1} << 20U;
constexpr std::size_t kLookaheadBytes = std::size_t{1} << 20U;
constexpr std::size_t kLookaheadLines = 20'000;
constexpr std::uint64_t kMaxLogBytes = std::uint64_t{64} << 30U;     // Unpacked.
constexpr std::uint64_t kMaxBarrenBytes = std::uint64_t{32} << 20U;  // Between two frames.

Error line_too_long(std::uint64_t number);

// Lines that end in LF, CRLF or CR, without those ends, byte order marks and a terminal's control
// sequences. No-break spaces become blanks.
class LineReader {
 public:
  // `prompt`: the head of an input that trickles in ends after about ten samples.
  explicit LineReader(std::unique_ptr<ByteSource> bytes, bool prompt = false);

  // The start of the input, to recognise it by. Both are valid until the first next().
  std::string_view head() const { return {buffer_.data(), end_}; }
  std::vector<std::string_view> head_lines() const;

  // False at the end and after an error. The line is valid until the next call.
  bool next(std::string_view& line);

  std::uint64_t number() const { return number_; }     // Of the last line, from 1.
  bool unterminated() const { return unterminated_; }  // The last line had no end, so it may be cut.
  bool cut_short() const { return ended_ && bytes_->cut_short(); }
  const std::optional<Error>& error() const { return error_; }
  void mark_frame() { total_at_frame_ = total_; }

 private:
  void fill();

  std::unique_ptr<ByteSource> bytes_;
  std::vector<char> buffer_;
  std::size_t start_ = 0;
  std::size_t end_ = 0;
  std::uint64_t total_ = 0;
  std::uint64_t total_at_frame_ = 0;
  std::uint64_t number_ = 0;
  char line_end_ = '\n';
  bool ended_ = false;
  bool unterminated_ = false;
  std::optional<Error> error_;
};

}  // namespace gpuwhy::logs
