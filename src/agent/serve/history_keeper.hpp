// Writes the agent's history. Frames gather in memory and go to the background thread a few seconds' worth at
// a time, so that sampling never waits for the disk and the thread seldom wakes.
#pragma once

#include <condition_variable>
#include <mutex>

#include "agent/part.hpp"
#include "store/writer.hpp"

namespace gpuwhy::agent {

struct HistorySettings {
  bool enabled = true;
  Retention retention;
  std::int64_t commit_every_ns = 0;
};

Result<HistorySettings> read_history_settings(const config::Table& file);  // From [history].

// Its calls may come from any thread.
class HistoryKeeper {
 public:
  struct State {
    std::string trouble;  // Why the last write failed.
    std::uint64_t failed_writes = 0;
    std::uint64_t dropped_frames = 0;
    std::optional<double> file_bytes;
    bool behind = false;
  };

  explicit HistoryKeeper(Services& services) : services_(services) {}

  void set(const HistorySettings& settings);
  std::optional<std::string> file() const;  // Empty when nothing is kept.
  State state() const;

  void add(const Frame& frame, const std::vector<Event>& events);
  void catch_up();  // Waits a moment for all that has been added to be in the file.
  void close();

 private:
  struct Load {
    std::vector<Frame> frames;
    std::vector<Event> events;
    HistorySettings settings;
    bool closes = false;
  };
  void hand_over(bool closes);  // With the lock.
  void write(const Load& load);
  Status write_to_file(const Load& load);

  Services& services_;

  mutable std::mutex mutex_;
  std::condition_variable written_;
  HistorySettings settings_;
  Load gathered_;
  std::int64_t gathered_ns_ = 0;
  std::uint64_t loads_sent_ = 0;
  std::uint64_t loads_written_ = 0;
  State state_;

  std::unique_ptr<RecordingWriter> writer_;  // The background thread's.
};

}  // namespace gpuwhy::agent
