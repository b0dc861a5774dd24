// The bytes of a file or pipe as UTF-8, whatever they were packed and encoded in.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "base/result.hpp"

namespace gpuwhy::logs {

class ByteSource {
 public:
  virtual ~ByteSource() = default;
  // 0 at the end. `room` must not be empty. Errors hold the cause without the file's name.
  virtual Result<std::size_t> read(std::span<char> room) = 0;
  // At the end: whether compressed data stopped in mid-stream, or a pipe was interrupted.
  virtual bool cut_short() const { return false; }
};

// Also a terminal or a socket: anything that may never end. "-" is standard input.
bool is_pipe(const std::string& path);

// A pipe also ends shortly after stop_requested(). `when_slow` is called once, if it lasts over a second.
Result<std::unique_ptr<ByteSource>> open_bytes(const std::string& path, std::function<void()> when_slow = {});

}  // namespace gpuwhy::logs
