#include "logs/byte_source.hpp"

#ifndef _WIN32
#include <lzma.h>
#include <poll.h>
#endif
#include <sys/stat.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

#include <cerrno>
#include <optional>
#include <string_view>
#include <utility>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "base/format.hpp"
#include "base/safe_text.hpp"
#include "base/system.hpp"
#include "base/units.hpp"
#include "base/waiting.hpp"

namespace gpuwhy::logs {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kChunkBytes = std::size_t{64} << 10U;
constexpr std::uint64_t kMaxXzMemoryBytes = std::uint64_t{80} << 20U;  // xz -9 needs 65 MiB.
constexpr int kMaxPackings = 2;

class FileBytes final : public ByteSource {
 public:
  explicit FileBytes(Descriptor file) : file_(std::move(file)) {}

  Result<std::size_t> read(std::span<char> room) override {
    while (true) {
      const ssize_t count = ::read(file_.get(), room.data(), room.size());
      if (count >= 0) return static_cast<std::size_t>(count);
      if (errno == EISDIR) return Error{"this is a folder; name one log in it"};
      if (errno != EINTR) return Error{"cannot read it: " + error_text(errno)};
    }
  }

 private:
  Descriptor file_;
};

class PipeBytes final : public ByteSource {
 public:
  PipeBytes(Descriptor pipe, std::function<void()> when_slow)
      : descriptor_(pipe.get()), bytes_(std::move(pipe)), when_slow_(std::move(when_slow)) {}

  Result<std::size_t> read(std::span<char> room) override {
    for (;;) {
      const std::int64_t now_ns = system_clock().steady_ns();
      if (last_ns_ && now_ns > *last_ns_) return std::size_t{0};
      if (!last_ns_ && stop_requested()) last_ns_ = now_ns + kFlushNs;
      if (when_slow_ && now_ns - opened_ns_ > kNsPerSecond) std::exchange(when_slow_, nullptr)();
      if (gets_input_soon()) return bytes_.read(room);
    }
  }
  bool cut_short() const override { return stop_requested(); }

 private:
  // Ctrl-C reaches the writer too, which may then write what it has held back.
  static constexpr std::int64_t kFlushNs = 300 * kNsPerMs;

  bool gets_input_soon() const {
#ifdef _WIN32  // It cannot poll a pipe, so there the read lasts until Ctrl-C has ended the writer.
    return true;
#else
    pollfd watched{descriptor_, POLLIN, 0};
    const int ready = poll(&watched, 1, 100);
    return ready > 0 || (ready < 0 && errno != EINTR);
#endif
  }

  int descriptor_;
  FileBytes bytes_;
  std::function<void()> when_slow_;
  std::int64_t opened_ns_ = system_clock().steady_ns();
  std::optional<std::int64_t> last_ns_;  // When reading ends, once a stop was requested.
};

// Lets the next stage look at bytes before it takes them, which a pipe does not.
class Lookahead final : public ByteSource {
 public:
  explicit Lookahead(std::unique_ptr<ByteSource> source) : source_(std::move(source)) {}

  // Fewer than `wanted` only at the end.
  Result<std::string_view> peek(std::size_t wanted) {
    while (held_.size() - taken_ < wanted && !ended_) {
      held_.erase(0, std::exchange(taken_, 0));
      const std::size_t size = held_.size();
      held_.resize(size + kChunkBytes);
      const Result<std::size_t> count = source_->read(std::span(held_).subspan(size));
      held_.resize(size + (count ? *count : 0));
      if (!count) return count.error();
      ended_ = *count == 0;
    }
    return std::string_view(held_).substr(taken_);
  }
  void take(std::size_t count) { taken_ += count; }

  Result<std::size_t> read(std::span<char> room) override {
    if (taken_ == held_.size()) return ended_ ? std::size_t{0} : source_->read(room);
    const std::size_t count = held_.copy(room.data(), room.size(), taken_);
    take(count);
    return count;
  }
  bool cut_short() const override { return source_->cut_short(); }

 private:
  std::unique_ptr<ByteSource> source_;
  std::string held_;
  std::size_t taken_ = 0;
  bool ended_ = false;
};

class GzipBytes final : public ByteSource {
 public:
  explicit GzipBytes(std::unique_ptr<Lookahead> packed) : packed_(std::move(packed)) {
    if (inflateInit2(&stream_, MAX_WBITS + 16) == Z_MEM_ERROR) throw std::bad_alloc();
  }
  ~GzipBytes() override { inflateEnd(&stream_); }

  Result<std::size_t> read(std::span<char> room) override {
    stream_.next_out = reinterpret_cast<Bytef*>(room.data());
    stream_.avail_out = static_cast<uInt>(room.size());
    while (stream_.avail_out == room.size()) {
      const Result<std::string_view> input = packed_->peek(1);
      if (!input) return input.error();
      if (!in_member_ && input->starts_with('\0')) {  // Padding after a member.
        packed_->take(1);
        continue;
      }
      if (!in_member_ && input->empty()) break;
      stream_.next_in = reinterpret_cast<const Bytef*>(input->data());
      stream_.avail_in = static_cast<uInt>(input->size());
      const int status = inflate(&stream_, Z_NO_FLUSH);
      packed_->take(input->size() - stream_.avail_in);
      in_member_ = status != Z_STREAM_END;
      if (status == Z_MEM_ERROR) throw std::bad_alloc();
      if (status == Z_BUF_ERROR) break;
      if (status == Z_STREAM_END) {
        inflateReset(&stream_);
      } else if (status != Z_OK) {
        return Error{"its gzip data is damaged; copy the file again, or pipe in what zcat can recover"};
      }
    }
    return room.size() - stream_.avail_out;
  }
  bool cut_short() const override { return in_member_; }

 private:
  std::unique_ptr<Lookahead> packed_;
  z_stream stream_{};
  bool in_member_ = true;
};

#ifndef _WIN32  // MinGW has no liblzma.
class XzBytes final : public ByteSource {
 public:
  explicit XzBytes(std::unique_ptr<Lookahead> packed)
      : packed_(std::move(packed)),
        status_(lzma_stream_decoder(&stream_, kMaxXzMemoryBytes, LZMA_CONCATENATED)) {}
  ~XzBytes() override { lzma_end(&stream_); }

  Result<std::size_t> read(std::span<char> room) override {
    stream_.next_out = reinterpret_cast<std::uint8_t*>(room.data());
    stream_.avail_out = room.size();
    while (status_ == LZMA_OK && stream_.avail_out == room.size()) {
      const Result<std::string_view> input = packed_->peek(1);
      if (!input) return input.error();
      stream_.next_in = reinterpret_cast<const std::uint8_t*>(input->data());
      stream_.avail_in = input->size();
      status_ = lzma_code(&stream_, input->empty() ? LZMA_FINISH : LZMA_RUN);
      packed_->take(input->size() - stream_.avail_in);
    }
    if (status_ == LZMA_MEM_ERROR) throw std::bad_alloc();
    if (status_ == LZMA_MEMLIMIT_ERROR)
      return Error{
          strf("unpacking it needs more than {} MiB; pipe it through xzcat", kMaxXzMemoryBytes >> 20U)};
    if (status_ != LZMA_OK && status_ != LZMA_STREAM_END && !cut_short())
      return Error{"its xz data is damaged; copy the file again, or pipe in what xzcat can recover"};
    return room.size() - stream_.avail_out;
  }
  bool cut_short() const override { return status_ == LZMA_BUF_ERROR; }

 private:
  std::unique_ptr<Lookahead> packed_;
  lzma_stream stream_{};
  lzma_ret status_;
};
#endif

// What Windows PowerShell writes for `> file`.
class Utf16Bytes final : public ByteSource {
 public:
  Utf16Bytes(std::unique_ptr<Lookahead> wide, bool big_endian)
      : wide_(std::move(wide)), high_byte_(big_endian ? 0 : 1) {}

  Result<std::size_t> read(std::span<char> room) override {
    if (converted_.empty()) {
      const Result<std::string_view> input = wide_->peek(4);
      if (!input) return input.error();
      wide_->take(convert(*input));
    }
    const std::size_t count = converted_.copy(room.data(), room.size());
    converted_.erase(0, count);
    return count;
  }
  bool cut_short() const override { return wide_->cut_short(); }

 private:
  std::size_t convert(std::string_view input) {
    const auto unit_at = [&](std::size_t at) {
      return static_cast<char32_t>(static_cast<unsigned char>(input[at + high_byte_]) << 8U |
                                   static_cast<unsigned char>(input[at + 1 - high_byte_]));
    };
    std::size_t at = 0;
    for (; at + 2 <= input.size(); at += 2) {
      char32_t character = unit_at(at);
      if (character >> 11U == 0x1B) {  // Half of a surrogate pair.
        const bool has_next = at + 4 <= input.size();
        if (!has_next && at > 0) break;
        if (has_next && character < 0xDC00 && unit_at(at + 2) >> 10U == 0x37) {
          at += 2;
          character = 0x10000 + ((character & 0x3FFU) << 10U) + (unit_at(at) & 0x3FFU);
        } else {
          character = kReplacementCharacter;
        }
      }
      append_utf8(converted_, character);
    }
    return at;
  }

  std::unique_ptr<Lookahead> wide_;
  std::size_t high_byte_;
  std::string converted_;
};

bool looks_like_utf16(std::string_view start, bool big_endian) {
  if (start.starts_with(big_endian ? "\xFE\xFF" : "\xFF\xFE")) return true;
  for (std::size_t i = 0; i < 8; ++i) {
    if (i >= start.size() || (start[i] == '\0') != (i % 2 == (big_endian ? 0 : 1))) return false;
  }
  return true;
}

}  // namespace

bool is_pipe(const std::string& path) {
  struct stat status{};
  const int failed = path == "-" ? fstat(STDIN_FILENO, &status) : stat(path.c_str(), &status);
  return failed == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

Result<std::unique_ptr<ByteSource>> open_bytes(const std::string& path, std::function<void()> when_slow) {
  Descriptor file = open_for_reading(path);
  if (!file) return Error{"cannot open it: " + error_text(errno)};
  std::unique_ptr<ByteSource> source;
  if (is_pipe(path)) {
    source = std::make_unique<PipeBytes>(std::move(file), std::move(when_slow));
  } else {
    source = std::make_unique<FileBytes>(std::move(file));
  }
  for (int packings = 0; packings <= kMaxPackings; ++packings) {
    auto bytes = std::make_unique<Lookahead>(std::move(source));
    const Result<std::string_view> start = bytes->peek(8);
    if (!start) return start.error();
    if (start->starts_with("\x1F\x8B")) {
      source = std::make_unique<GzipBytes>(std::move(bytes));
    } else if (start->starts_with("\3757zXZ\0"sv)) {
#ifdef _WIN32
      return Error{"it is packed with xz, which the Windows program cannot read; unpack it first"};
#else
      source = std::make_unique<XzBytes>(std::move(bytes));
#endif
    } else if (const bool big_endian = looks_like_utf16(*start, true);
               big_endian || looks_like_utf16(*start, false)) {
      return {std::make_unique<Utf16Bytes>(std::move(bytes), big_endian)};
    } else {
      return {std::move(bytes)};
    }
  }
  return Error{"it is compressed more than twice over; unpack it first"};
}

}  // namespace gpuwhy::logs
