// Gets notices to their receivers, and remembers across a restart what fires and who has been told.
//
// Each receiver has a queue and a thread, so a dead one delays no other. A notice is on the disk before it is
// sent, and leaves the disk after it has arrived: a crash between the two repeats it, and nothing else does.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <list>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "alerts/receiver.hpp"

namespace gpuwhy::alerts {

class Outbox {
 public:
  struct Options {
    std::function<void(std::string_view)> log;  // Called from any thread.
    std::function<std::thread(std::function<void()>)> start_thread = [](std::function<void()> body) {
      return std::thread(std::move(body));
    };
    std::function<Attempt(const Receiver&, std::span<const Alert>, const std::atomic<bool>&)> send = deliver;
    std::int64_t first_retry_ns = kNsPerSecond;  // It doubles, up to a minute.
    std::int64_t refresh_ns = kAlertmanagerRefreshNs;
  };
  static constexpr std::size_t kMostQueued = 500;

  explicit Outbox(Options options) : options_(std::move(options)) {}
  Outbox(const Outbox&) = delete;
  Outbox& operator=(const Outbox&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): only a Result that is read unchecked would throw.
  ~Outbox() { stop(); }

  // A receiver keeps its queue under its name. A new one is told of what fires already.
  void configure(const std::vector<Receiver>& receivers);

  // Once, after the first configure(); no thread runs before it. With no path nothing is kept. Returns the
  // alerts that were firing.
  std::vector<Alert> start(std::string state_path);

  void publish(const std::vector<Alert>& changes);  // Never waits.
  void save();                                      // Waits for the disk. From any thread.
  void stop();                                      // Gives what is under way a second.

  struct ReceiverState {
    std::string name;
    Receiver::Type type = Receiver::Type::webhook;
    std::size_t queued = 0;
    std::int64_t sent = 0;
    std::int64_t failures = 0;
    std::int64_t dropped = 0;
    std::string error;  // Of the last attempt.
  };
  std::vector<ReceiverState> receivers() const;
  bool needs_saving() const;
  std::string save_error() const;

 private:
  struct Lane {
    Receiver receiver;
    ReceiverState state;
    std::list<Alert> queue;  // Only the lane's thread takes the front away.
    std::int64_t retry_at_ns = 0;
    std::int64_t pause_ns = 0;
    std::int64_t refreshed_ns = 0;
    bool retired = false;
    bool finished = false;
    std::thread thread;
  };
  struct Firing {
    Alert alert;
    std::vector<std::string> told;
  };

  // All but serve() need the lock.
  void enqueue(Lane& lane, const Alert& alert);
  void tell_and_wake();
  std::vector<Alert> due_for_refresh(Lane& lane, std::int64_t now_ns);
  void settle(Lane& lane, const Attempt& attempt, bool was_queued);
  void serve(Lane& lane);

  const Options options_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Lane> lanes_;
  std::vector<Firing> firing_;
  bool started_ = false;
  bool stopping_ = false;
  bool unsaved_ = false;
  std::string save_error_;
  std::string path_;
  std::atomic<bool> cancelled_ = false;
  std::mutex file_mutex_;  // Taken before mutex_.
};

}  // namespace gpuwhy::alerts
