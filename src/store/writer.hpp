// Writes a recording. docs/recordings.md describes the format.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/result.hpp"
#include "model/event.hpp"
#include "model/frame.hpp"
#include "store/retention.hpp"

namespace gpuwhy {

struct RecordingOptions {
  bool force = false;  // Replace an existing file, unless it is being written or has a newer format.
  // For a long-lived store rather than a file to pass around: use WAL, and carry on in an existing file.
  bool resident = false;
  bool opens_late = false;   // At a commit, and so a file that cannot be opened is one more failed write.
  bool note_changes = true;  // False when the caller has a ChangeWatcher of its own.
  Retention retention;
  std::int64_t commit_every_ns = 2'000'000'000;  // In the frames' own time. A crash loses at most this.
};

// For one thread, and starts none. After an error the writer stays usable: it holds back a bounded amount and
// tries again at the next commit. A program that may meet a file size limit must catch or ignore SIGXFSZ.
class RecordingWriter {
 public:
  static Result<std::unique_ptr<RecordingWriter>> create(const std::string& path,
                                                         const RecordingOptions& options = {});
  virtual ~RecordingWriter() = default;  // Closes, without a way to report an error.

  // Also records events for what changed since the last frame: cards' states, processes, the clock.
  virtual Status append(const Frame& frame) = 0;
  virtual void add_event(Event event) = 0;  // Written with the next commit.
  virtual Status set_fact(std::string_view name, std::string_view value) = 0;  // Commits at once.
  virtual Status commit() = 0;
  virtual Status close() = 0;

  virtual std::uint64_t lost_frames() const = 0;  // Those that it held back and then gave up.
};

}  // namespace gpuwhy
