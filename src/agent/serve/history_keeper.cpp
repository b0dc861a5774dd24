#include "agent/serve/history_keeper.hpp"

#include <malloc.h>

#include <algorithm>
#include <filesystem>

#include "agent/places.hpp"
#include "base/units.hpp"

namespace gpuwhy::agent {
namespace {

constexpr std::size_t kMostFramesInLoad = 30;
constexpr std::uint64_t kMostLoadsWaiting = 12;
constexpr std::chrono::seconds kCatchUpPatience{3};

// Processes come and go all the time. What else happens may be the last word before a crash.
bool is_urgent(const Event& event) { return !event.kind.starts_with("process_"); }

}  // namespace

Result<HistorySettings> read_history_settings(const config::Table& file) {
  constexpr std::int64_t kDayNs = 86'400 * kNsPerSecond;
  const config::Table table = file.table("history");
  const double size_bytes = table.bytes("max_size").value_or(kGiB);
  if (size_bytes < Retention::kLeastSizeBytes) return table.refuse("max_size", "must be at least 256KiB");
  return HistorySettings{
      .enabled = table.flag("enabled").value_or(true),
      .retention = {.age_ns = table.duration_ns("keep", kNsPerSecond).value_or(90 * kDayNs),
                    .frame_age_ns = table.duration_ns("keep_frames", kNsPerSecond).value_or(7 * kDayNs),
                    .size_bytes = static_cast<std::int64_t>(std::min(size_bytes, 1e18))},
      .commit_every_ns = table.duration_ns("commit_every", 100 * kNsPerMs).value_or(10 * kNsPerSecond)};
}

void HistoryKeeper::set(const HistorySettings& settings) {
  const std::scoped_lock lock(mutex_);
  const auto limits = [](const HistorySettings& s) {
    return std::tuple(s.enabled, s.retention.age_ns, s.retention.frame_age_ns, s.retention.size_bytes);
  };
  // A writer's limits are fixed, so the next load opens another.
  if (loads_sent_ > 0 && settings_.enabled && limits(settings) != limits(settings_)) hand_over(true);
  settings_ = settings;
}

std::optional<std::string> HistoryKeeper::file() const {
  const std::scoped_lock lock(mutex_);
  if (!settings_.enabled || services_.data_dir().empty()) return std::nullopt;
  return history_file(services_.data_dir());
}

HistoryKeeper::State HistoryKeeper::state() const {
  const std::scoped_lock lock(mutex_);
  return state_;
}

void HistoryKeeper::add(const Frame& frame, const std::vector<Event>& events) {
  const std::scoped_lock lock(mutex_);
  if (!settings_.enabled || services_.data_dir().empty()) return;
  if (!frame.gpus.empty()) gathered_.frames.push_back(frame);
  gathered_.events.insert(gathered_.events.end(), events.begin(), events.end());
  gathered_ns_ += frame.interval_ns;
  const bool due = gathered_ns_ + frame.interval_ns / 2 >= settings_.commit_every_ns ||
                   gathered_.frames.size() >= kMostFramesInLoad || std::ranges::any_of(events, is_urgent);
  const bool anything = !gathered_.frames.empty() || !gathered_.events.empty() || !state_.trouble.empty();
  if (loads_sent_ == 0 || (due && anything)) hand_over(false);
}

void HistoryKeeper::hand_over(bool closes) {
  gathered_ns_ = 0;
  gathered_.settings = settings_;
  gathered_.closes = closes;
  const auto load = std::make_shared<Load>(std::exchange(gathered_, {}));
  state_.behind = (!closes && loads_sent_ - loads_written_ >= kMostLoadsWaiting) ||
                  !services_.in_background([this, load] { write(*load); });
  if (state_.behind) {
    state_.dropped_frames += load->frames.size();
  } else {
    ++loads_sent_;
  }
}

void HistoryKeeper::catch_up() {
  std::unique_lock lock(mutex_);
  const bool has_room = loads_sent_ - loads_written_ < kMostLoadsWaiting;
  if (has_room && (!gathered_.frames.empty() || !gathered_.events.empty())) hand_over(false);
  written_.wait_for(lock, kCatchUpPatience,
                    [this, wanted = loads_sent_] { return loads_written_ >= wanted; });
}

void HistoryKeeper::close() {
  const std::scoped_lock lock(mutex_);
  if (loads_sent_ > 0 && settings_.enabled) hand_over(true);
}

Status HistoryKeeper::write_to_file(const Load& load) {
  if (!writer_) {
    auto made = RecordingWriter::create(history_file(services_.data_dir()),
                                        {.resident = true,
                                         .opens_late = true,
                                         .note_changes = false,
                                         .retention = load.settings.retention,
                                         .commit_every_ns = 86'400 * kNsPerSecond});
    if (!made) return made.error();
    writer_ = std::move(*made);
  }
  for (const Event& event : load.events) writer_->add_event(event);
  // The writer holds back what it could not write, so the commit says how all of it went.
  for (const Frame& frame : load.frames) static_cast<void>(writer_->append(frame));
  return load.closes ? writer_->close() : writer_->commit();
}

void HistoryKeeper::write(const Load& load) {
  const std::uint64_t lost_before = writer_ ? writer_->lost_frames() : 0;
  const Status status = write_to_file(load);
  const std::uint64_t lost = writer_ ? writer_->lost_frames() - lost_before : load.frames.size();
  if (load.closes) writer_.reset();
  std::error_code error;
  const auto bytes = std::filesystem::file_size(history_file(services_.data_dir()), error);
  malloc_trim(0);  // Packing a batch, or a request, leaves megabytes free.

  const std::scoped_lock lock(mutex_);
  const std::string trouble = status ? "" : status.error().message;
  if (trouble != state_.trouble) services_.log(status ? "the history is being written again" : trouble);
  state_.trouble = trouble;
  if (!status) ++state_.failed_writes;
  state_.dropped_frames += lost;
  if (!error) state_.file_bytes = static_cast<double>(bytes);
  ++loads_written_;
  written_.notify_all();
}

}  // namespace gpuwhy::agent
