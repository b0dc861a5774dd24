// Frames gather in a batch. Each commit adds the newest as a small chunk, a tail. Now and then one chunk of
// the whole batch replaces its tails, and when the batch is full it gets its roll-ups and the next begins.
#include "store/writer.hpp"

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <utility>

#include "base/format.hpp"
#include "store/changes.hpp"
#include "store/frame_codec.hpp"
#include "store/recording_file.hpp"
#include "store/rollup.hpp"

namespace gpuwhy {
namespace {

constexpr int kMostTails = 32;
// Retention deletes whole batches, so a batch may take only this part of a limit.
constexpr std::int64_t kBatchesPerLimit = 8;
// What is held back while the file cannot be written.
constexpr std::size_t kMostWaitingBytes = std::size_t{8} << 20U;
constexpr std::size_t kMostWaitingEvents = 20'000;
// Sampling must go on, so a commit that meets a reader's lock is soon put off. The last one cannot be.
constexpr int kCommitPatienceMs = 250;
constexpr int kClosePatienceMs = 10'000;

struct WaitingChunk {
  std::int64_t batch;
  std::int64_t step_ns;
  std::int64_t first_ns;
  std::int64_t last_ns;
  std::string bytes;
  bool replaces_batch;
  std::size_t new_frames;  // Those that neither the file nor another waiting chunk has.
};

class Writer final : public RecordingWriter {
 public:
  Writer(std::string path, const RecordingOptions& options) : path_(std::move(path)), options_(options) {}
  // NOLINTNEXTLINE(bugprone-exception-escape): only a Result that is read unchecked would throw.
  ~Writer() override {
    if (file_.database) (void)Writer::close();
  }

  Status open() {
    if (file_.database) return Ok{};
    auto file = store::open_for_writing(path_, options_.force, options_.resident);
    if (!file) return file.error();
    const std::int64_t last_batch = file->database->number("SELECT max(batch) FROM chunks").value_or(0);
    if (Status read = file->database->finish("read"); !read) return read;
    file_ = std::move(*file);
    // Until now batches were counted as if the file were empty.
    batch_ = store::plus(batch_, last_batch);
    for (WaitingChunk& chunk : chunks_) chunk.batch = store::plus(chunk.batch, last_batch);
    return Ok{};
  }

  Status append(const Frame& frame) override {
    if (closed_) return closed();
    if (options_.note_changes) {
      for (Event& event : changes_.observe(frame)) add_event(std::move(event));
    }
    const std::int64_t passed_ns = std::clamp<std::int64_t>(
        std::max(frame.interval_ns, store::minus(frame.time_ns, now_ns_.value_or(frame.time_ns))), 0,
        options_.commit_every_ns);
    const bool is_first = !now_ns_;
    now_ns_ = frame.time_ns;
    whole_.add(frame);
    tail_.add(frame);
    uncommitted_ns_ += passed_ns;
    if (batch_is_full()) return write(true);
    // Looks ahead, so that with a long interval no frame waits for the next.
    return is_first || uncommitted_ns_ + passed_ns > options_.commit_every_ns ? write(false) : Ok{};
  }

  void add_event(Event event) override {
    events_.push_back(std::move(event));
    if (events_.size() > kMostWaitingEvents) {
      events_.pop_front();
      dropped_ = true;
    }
  }

  Status set_fact(std::string_view name, std::string_view value) override {
    facts_[std::string(name)] = value;
    return commit();
  }

  Status commit() override { return closed_ ? closed() : write(false); }

  Status close() override {
    if (std::exchange(closed_, true)) return Ok{};
    Status status = write(true);
    give_up([](const WaitingChunk&) { return true; });
    file_.database.reset();
    file_.lock = {};
    return status;
  }

  std::uint64_t lost_frames() const override { return lost_frames_; }

 private:
  Error closed() const { return {strf("cannot write {}: it is already closed", path_)}; }

  bool batch_is_full() const {
    const Retention& keep = options_.retention;
    const auto beyond = [](std::int64_t amount, std::int64_t limit) {
      return limit > 0 && amount >= limit / kBatchesPerLimit;
    };
    const std::int64_t span_ns = store::minus(whole_.latest_ns(), whole_.earliest_ns());
    return whole_.full() || beyond(span_ns, keep.age_ns) || beyond(span_ns, keep.frame_age_ns) ||
           beyond(whole_bytes_, keep.size_bytes);
  }

  // Moves frames from the encoders to the queue. False when they were too large to encode.
  bool queue_frames(bool ends_batch) {
    const std::int64_t size_bytes = options_.retention.size_bytes;
    const bool merges = ends_batch || tails_ >= kMostTails ||
                        (size_bytes > 0 && tail_bytes_ >= size_bytes / kBatchesPerLimit);
    const store::FrameEncoder& frames = merges ? whole_ : tail_;
    if (frames.frames() == 0) return true;
    std::optional<std::string> bytes = frames.encode();
    const bool encoded = bytes.has_value();
    if (encoded) {
      const auto size = static_cast<std::int64_t>(bytes->size());
      tails_ = merges ? 0 : tails_ + 1;
      tail_bytes_ = merges ? 0 : tail_bytes_ + size;
      std::size_t new_frames = tail_.frames();
      if (merges) {
        whole_bytes_ = size;
        for (const WaitingChunk& chunk : chunks_) new_frames += chunk.batch == batch_ ? chunk.new_frames : 0;
        std::erase_if(chunks_, [&](const WaitingChunk& chunk) { return chunk.batch == batch_; });
      }
      std::vector<store::Rollup> rollups;
      if (ends_batch) rollups = store::roll_up(*bytes);
      chunks_.push_back(
          {batch_, 0, frames.earliest_ns(), frames.latest_ns(), std::move(*bytes), merges, new_frames});
      for (store::Rollup& rollup : rollups)
        chunks_.push_back(
            {batch_, rollup.step_ns, frames.earliest_ns(), frames.latest_ns(), std::move(rollup.bytes)});
    }
    tail_ = {};
    if (ends_batch || !encoded) {
      whole_ = {};
      whole_bytes_ = 0;
      ++batch_;
    }
    return encoded;
  }

  void insert_waiting(Database& database) const {
    for (const WaitingChunk& chunk : chunks_) {
      if (chunk.replaces_batch) database.run("DELETE FROM chunks WHERE batch = ?", {chunk.batch});
      database.run("INSERT INTO chunks(batch, step_ns, first_ns, last_ns, data) VALUES(?, ?, ?, ?, ?)",
                   {chunk.batch, chunk.step_ns, chunk.first_ns, chunk.last_ns, Database::Blob{chunk.bytes}});
    }
    for (const Event& event : events_) {
      std::string details;
      for (const auto& [name, value] : event.details) {
        store::put_text(details, name);
        store::put_text(details, value);
      }
      database.run("INSERT INTO events(time_ns, kind, gpu, message, details) VALUES(?, ?, ?, ?, ?)",
                   {event.time_ns, event.kind,
                    event.gpu ? Database::Value(std::int64_t{*event.gpu}) : Database::Value(), event.message,
                    Database::Blob{details}});
    }
    for (const auto& [name, value] : facts_)
      database.run("INSERT OR REPLACE INTO facts(name, value) VALUES(?, ?)", {name, value});
  }

  Status write(bool ends_batch) {
    const bool encoded = queue_frames(ends_batch);
    uncommitted_ns_ = 0;
    if (Status opened = open(); !opened) {
      drop_excess();
      return opened;
    }
    Database& database = *file_.database;
    database.wait_for_locks_up_to(closed_ ? kClosePatienceMs : kCommitPatienceMs);
    database.run("BEGIN IMMEDIATE");
    insert_waiting(database);
    const bool more_to_delete = (ends_batch || outgrew_limit(database)) && delete_portion(database);
    database.run("COMMIT");
    const bool put_off = database.locked_out() && !closed_;
    Status status = database.finish("write");
    if (!status) {
      drop_excess();
      return put_off && !dropped_ ? Ok{} : status;
    }
    chunks_.clear();
    events_.clear();
    facts_.clear();
    dropped_ = false;
    if (!encoded) return Error{strf("cannot write {}: a frame is beyond the format's limits of size", path_)};
    return more_to_delete ? delete_the_rest(database) : Ok{};
  }

  // The newest frames always stay.
  bool delete_portion(Database& database) const {
    return now_ns_ &&
           apply_retention(database, options_.retention, *now_ns_, whole_.frames() > 0 ? batch_ : batch_ - 1);
  }

  // After a long absence, or under a lowered limit. What a lock holds up is left for a later commit.
  Status delete_the_rest(Database& database) const {
    for (bool more = true; more && !database.failed();) {
      database.run("BEGIN IMMEDIATE");
      more = delete_portion(database);
      database.run("COMMIT");
    }
    database.run("PRAGMA wal_checkpoint");  // With WAL, only this makes the file smaller.
    const bool put_off = database.locked_out();
    const Status status = database.finish("write");
    return put_off ? Ok{} : status;
  }

  bool outgrew_limit(Database& database) const {
    const std::int64_t limit = options_.retention.size_bytes;
    return limit > 0 && database.number("PRAGMA page_count").value_or(0) *
                                database.number("PRAGMA page_size").value_or(0) >
                            limit;
  }

  // Whole batches go, oldest first: a tail or roll-up must not be written without what came before it.
  void drop_excess() {
    std::size_t bytes = 0;
    for (const WaitingChunk& chunk : chunks_) bytes += chunk.bytes.size();
    if (bytes <= kMostWaitingBytes || chunks_.front().batch == batch_) return;
    const std::int64_t oldest = chunks_.front().batch;
    give_up([&](const WaitingChunk& chunk) { return chunk.batch == oldest; });
    dropped_ = true;
  }

  void give_up(const std::function<bool(const WaitingChunk&)>& goes) {
    for (const WaitingChunk& chunk : chunks_) lost_frames_ += goes(chunk) ? chunk.new_frames : 0;
    std::erase_if(chunks_, goes);
  }

  std::string path_;
  store::WritableFile file_;
  RecordingOptions options_;
  ChangeWatcher changes_;

  std::int64_t batch_ = 1;
  store::FrameEncoder whole_;  // The batch's frames.
  store::FrameEncoder tail_;   // Those since the last commit.
  int tails_ = 0;
  std::int64_t tail_bytes_ = 0;
  std::int64_t whole_bytes_ = 0;  // When it was last merged.
  std::optional<std::int64_t> now_ns_;
  std::int64_t uncommitted_ns_ = 0;

  std::vector<WaitingChunk> chunks_;
  std::deque<Event> events_;
  std::map<std::string, std::string> facts_;
  bool dropped_ = false;
  std::uint64_t lost_frames_ = 0;
  bool closed_ = false;
};

}  // namespace

Result<std::unique_ptr<RecordingWriter>> RecordingWriter::create(const std::string& path,
                                                                 const RecordingOptions& options) {
  const std::int64_t size_bytes = options.retention.size_bytes;
  if (size_bytes > 0 && size_bytes < Retention::kLeastSizeBytes)
    return wrong_call(
        strf("a recording needs a size limit of at least {} KiB", Retention::kLeastSizeBytes / 1024));
  auto writer = std::make_unique<Writer>(path, options);
  if (const Status opened = options.opens_late ? Ok{} : writer->open(); !opened) return opened.error();
  return std::unique_ptr<RecordingWriter>(std::move(writer));
}

}  // namespace gpuwhy
