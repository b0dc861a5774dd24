#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "ledger/books/writer.hpp"
#include "ledger/meter.hpp"

namespace gpuwhy::ledger {

// Keeps the ledger for the agent: it meters frames at once, and writes on a thread of its own, where looking
// a user's groups up or a slow disk holds up nothing else. Its calls may come from any thread.
//
// While the file cannot be written, entries wait in memory, up to a bound.
class Keeper {
 public:
  struct Options {
    std::string path;
    std::string boot_id;
    std::int64_t interval_ns = 0;
    std::function<void(std::string_view)> log;
  };

  Keeper(Options options, Settings settings);
  Keeper(const Keeper&) = delete;
  Keeper& operator=(const Keeper&) = delete;
  ~Keeper();  // Writes what is left.

  void add(const Frame& frame, std::span<const Diagnosis> diagnoses);
  void set_settings(Settings settings);
  void flush();  // Waits, for a few seconds at most, until all that was added is written.

  std::shared_ptr<const UsageSeries> series() const;  // Null at first.
  std::optional<std::string> trouble() const;

 private:
  void run();
  Status open();
  Status write_round();
  Status write_pending();
  Status publish();

  const Options options_;
  std::atomic<std::int64_t> added_ns_ = 0;  // The frames' time. Groups age by it, so also under --speed.

  mutable std::mutex mutex_;  // For the members down to the next blank line.
  std::condition_variable changed_;
  std::optional<Meter> meter_;
  std::optional<Settings> new_settings_;
  std::int64_t unwritten_ns_ = 0;
  bool has_seen_cards_ = false;
  std::uint64_t rounds_asked_ = 1;
  std::uint64_t rounds_done_ = 0;
  bool stopping_ = false;
  std::shared_ptr<const UsageSeries> series_;
  std::optional<std::string> trouble_;

  // The thread's own.
  std::unique_ptr<LedgerWriter> writer_;
  Settings settings_;
  std::optional<PriceHistory> prices_;  // Nothing until the terms of `settings_` are written.
  std::optional<Batch> pending_;
  std::vector<CardRecord> cards_;  // As last written.
  std::optional<std::vector<BudgetUse>> budgets_;
  GroupCache groups_;
  std::thread thread_;
};

}  // namespace gpuwhy::ledger
