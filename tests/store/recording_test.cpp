#include <gtest/gtest.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/files.hpp"
#include "store/database.hpp"
#include "store/reader.hpp"
#include "store/sample_frames.hpp"
#include "store/writer.hpp"
#include "support/temp_folder.hpp"

namespace gpuwhy {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kSeldomNs = 100 * kNsPerSecond;

constexpr std::int64_t at(int second) { return kStartNs + second * kNsPerSecond; }

template <typename T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  return std::move(*result);
}

template <typename T>
testing::AssertionResult fails_with(const Result<T>& result, std::string_view words) {
  if (result) return testing::AssertionFailure() << "it succeeded";
  const std::string& message = result.error().message;
  return testing::AssertionResult(message.find(words) != std::string::npos) << message;
}

void append(RecordingWriter& writer, int first, int last) {
  for (int second = first; second <= last; ++second) must(writer.append(sample_frame(second)));
}

// The seconds of the frames in a file, each checked against what was written.
std::vector<int> seconds_in(const std::string& path, TimeRange range = {}) {
  std::vector<int> seconds;
  const auto frames = must(RecordingReader::open(path)).frames(range);
  while (const Frame* frame = must(frames->next())) {
    seconds.push_back(static_cast<int>((frame->time_ns - kStartNs) / kNsPerSecond));
    EXPECT_TRUE(*frame == sample_frame(seconds.back())) << seconds.back();
  }
  return seconds;
}

std::vector<int> from_to(int first, int last) {
  std::vector<int> seconds;
  for (int second = first; second <= last; ++second) seconds.push_back(second);
  return seconds;
}

class Recording : public testing::Test {
 protected:
  std::unique_ptr<RecordingWriter> create(const RecordingOptions& options = {}) const {
    return must(RecordingWriter::create(path, options));
  }
  void record(int last, const RecordingOptions& options = {.commit_every_ns = kSeldomNs}) const {
    append(*create(options), 1, last);
  }
  std::unique_ptr<Database> sql(const char* statement) const {
    auto database = must(Database::open(path, path));
    database->run(statement);
    must(database->finish("write"));
    return database;
  }
  RecordingReader reader() const { return must(RecordingReader::open(path)); }
  Series series(SeriesKey key, TimeRange range, int points) const {
    return must(reader().series({&key, 1}, range, points));
  }

  TempFolder folder;
  std::string path = folder.path("a.gpuwhy");
};

TEST(FormatOne, StillOpens) {
  const std::string path = "tests/store/fixtures/format-1.gpuwhy";
  EXPECT_EQ(seconds_in(path), from_to(1, 120));
  const RecordingReader reader = must(RecordingReader::open(path));
  EXPECT_EQ(must(reader.facts()).at("command"), "python train.py");
  const Event lost{at(61), "gpu_state", 5, "now lost: fell off the bus", {{"from", "ok"}, {"to", "lost"}}};
  EXPECT_TRUE(must(reader.events({at(61), at(61)})) == std::vector{lost});
  const SeriesKey key{2, GpuMetric::power_watts};
  const Series minutes = must(reader.series({&key, 1}, {}, 2));
  EXPECT_EQ(minutes.step_ns, 60 * kNsPerSecond);
  EXPECT_EQ(*minutes.lines[0].at(1).mean(), 129.75);
  EXPECT_EQ(*minutes.lines[0].at(1).maximum(), 159.25);
}

TEST_F(Recording, IsOnePrivateFileWithEveryFrame) {
  record(2500);
  EXPECT_EQ(list_folder(folder.path())->size(), 1U);
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_TRUE(looks_like_recording(path));
  EXPECT_EQ(seconds_in(path), from_to(1, 2500));
  EXPECT_EQ(seconds_in(path, {at(1199), at(1202)}), from_to(1199, 1202));
  EXPECT_EQ(must(reader().span())->until_ns, at(2500));
}

TEST_F(Recording, MayBeEmpty) {
  must(create()->close());
  EXPECT_TRUE(seconds_in(path).empty());
  EXPECT_FALSE(must(reader().span()));
  EXPECT_TRUE(series(HostMetric::cpu_busy_ratio, {}, 10).lines.at(0).empty());
}

TEST_F(Recording, NotesWhatChanged) {
  record(100);
  std::vector<std::string> seen;
  for (const Event& event : must(reader().events())) seen.push_back(event.message);
  EXPECT_EQ(seen,
            (std::vector<std::string>{"process 41 (python) was already there", "process 42 (python) appeared",
                                      "process 42 (python) left", "now lost: fell off the bus", "now ok"}));
}

TEST_F(Recording, KeepsFactsAndManyEventsOfOneMoment) {
  const auto writer = create();
  std::vector<Event> events;
  for (int i = 0; i < 5000; ++i)
    writer->add_event(events.emplace_back(Event{at(1), "throughput", {}, "", {{"n", std::to_string(i)}}}));
  must(writer->set_fact("status", "1"));
  must(writer->set_fact("status", ""));
  EXPECT_TRUE(must(reader().events()) == events);
  EXPECT_EQ(must(reader().facts()).at("status"), "");
}

TEST_F(Recording, CanBeReadWhileTailsAreMerged) {
  const auto writer = create();
  append(*writer, 1, 9);
  const auto frames = reader().frames();
  EXPECT_EQ(must(frames->next())->time_ns, at(1));
  for (int second = 10; second <= 80; ++second) {
    append(*writer, second, second);
    ASSERT_GE(seconds_in(path).size(), static_cast<std::size_t>(second - 1));
  }
  for (int second = 2; second <= 9; ++second) EXPECT_EQ(must(frames->next())->time_ns, at(second));
}

TEST_F(Recording, OutlastsAReaderThatHoldsALock) {
  const auto writer = create();
  auto other = sql("BEGIN");
  other->run("SELECT * FROM chunks");
  append(*writer, 1, 4);
  other.reset();
  append(*writer, 5, 7);
  EXPECT_EQ(seconds_in(path), from_to(1, 7));
}

TEST_F(Recording, LosesNothingWhenTheClockGoesBack) {
  const auto writer = create();
  append(*writer, 3, 5);
  append(*writer, 1, 4);
  must(writer->close());
  EXPECT_EQ(seconds_in(path), (std::vector{3, 4, 5, 1, 2, 3, 4}));
  EXPECT_EQ(must(reader().events()).at(0).kind, "clock_set_back");
}

TEST_F(Recording, SeriesAreWeightedByTimeAndKeepGaps) {
  const auto writer = create();
  for (const auto& [second, length, watts] : {std::tuple(1, 1, 100.0), {10, 9, 200.0}, {40, 10, 50.0}}) {
    Frame frame{at(second), length * kNsPerSecond, false, {}, {Gpu()}};
    frame.gpus[0].metrics.set(GpuMetric::power_watts, watts);
    must(writer->append(frame));
  }
  must(writer->close());
  const Series power = series({0, GpuMetric::power_watts}, {}, 4);
  EXPECT_EQ(power.start_ns, at(0));
  EXPECT_EQ(*power.lines[0].at(0).mean(), 190);
  EXPECT_EQ(*power.lines[0].at(0).minimum(), 100);
  EXPECT_FALSE(power.lines[0].at(1).mean());
  EXPECT_FALSE(power.lines[0].at(2).maximum());
  EXPECT_EQ(*power.lines[0].at(3).mean(), 50);
  EXPECT_EQ(*series({0, GpuMetric::power_watts}, {at(33), at(35)}, 10).lines[0].at(1).mean(), 50);
}

TEST_F(Recording, RollUpsAgreeWithTheFramesAndOutliveThem) {
  record(3600, {.retention = {.frame_age_ns = 1000 * kNsPerSecond}, .commit_every_ns = kSeldomNs});
  EXPECT_GT(seconds_in(path).front(), 2400);
  const Series power = series({2, GpuMetric::power_watts}, {}, 60);
  ASSERT_EQ(power.lines[0].size(), 60U);
  for (const Bucket& minute : power.lines[0]) {
    EXPECT_NEAR(*minute.mean(), 129.75, 0.01);
    EXPECT_EQ(*minute.minimum(), 100.25);
    EXPECT_EQ(*minute.maximum(), 159.25);
    EXPECT_NEAR(minute.weight_ns(), 60e9, 1e6);
  }
  EXPECT_NEAR(series({5, GpuMetric::power_watts}, {}, 60).lines[0][1].weight_ns(), 30e9, 1e6);
  EXPECT_EQ(*series({2, GpuMetric::tensor_active_ratio, 0}, {at(100), at(110)}, 99).lines[0][5].mean(), 0.5);
}

TEST_F(Recording, RollUpsCanStandInForDeletedFrames) {
  record(3600, {.retention = {.frame_age_ns = 1000 * kNsPerSecond}, .commit_every_ns = kSeldomNs});
  RecordingReader recording = reader();
  recording.use_rollups();
  const auto frames = recording.frames();
  const Frame first = *must(frames->next());
  EXPECT_EQ(first.time_ns, at(60));
  EXPECT_EQ(*first.gpus[0].metrics[GpuMetric::power_watts], 129.75);
  EXPECT_EQ(*first.gpus[0].metrics[GpuMetric::energy_joules_total], 5e9 + 7.5);
  EXPECT_TRUE(first.gpus[0].processes_absent);
  std::int64_t covered_ns = first.interval_ns;
  while (const Frame* frame = must(frames->next())) covered_ns += frame->interval_ns;
  EXPECT_EQ(covered_ns, 3600 * kNsPerSecond);
}

TEST_F(Recording, KeepsToAnAge) {
  record(1000, {.retention = {.age_ns = 200 * kNsPerSecond}, .commit_every_ns = kSeldomNs});
  const std::vector<int> seconds = seconds_in(path);
  EXPECT_TRUE(seconds.front() > 770 && seconds.front() <= 800) << seconds.front();
  EXPECT_EQ(must(reader().span())->since_ns, at(seconds.front()));
  EXPECT_TRUE(must(reader().events()).empty());
}

TEST_F(Recording, DeletesMoreThanOnePortion) {
  for (const Retention retention : {Retention{.age_ns = 1000 * kNsPerSecond}, {.size_bytes = 256 << 10}}) {
    fs::remove(path);
    record(1);
    sql("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100)"
        " INSERT INTO chunks SELECT NULL, -i, 1, -i, -i, zeroblob(100000) FROM n");
    sql("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000)"
        " INSERT INTO events SELECT NULL, -2000, '', NULL, '', '' FROM n");
    const auto writer = create({.resident = true, .retention = retention});
    append(*writer, 2, 200);
    EXPECT_LE(fs::file_size(path), 256 << 10);
    must(writer->close());
    EXPECT_EQ(seconds_in(path), from_to(1, 200));
    EXPECT_TRUE(must(reader().events({.until_ns = 0})).empty());
  }
}

TEST_F(Recording, KeepsToASizeAndDropsFramesBeforeRollUps) {
  const auto writer =
      create({.retention = {.size_bytes = Retention::kLeastSizeBytes}, .commit_every_ns = kSeldomNs});
  std::uint64_t noise = 1;
  for (int second = 1; second <= 6000; ++second) {
    Frame frame = sample_frame(second);
    for (int i = 0; i < 8; ++i) {
      noise = noise * 6364136223846793005U + 1;
      frame.gpus[0].processes.push_back({.pid = 9});
      frame.gpus[0].processes.back().metrics.set(ProcessMetric::memory_bytes,
                                                 static_cast<double>(noise >> 22U));
    }
    must(writer->append(frame));
    ASSERT_LE(fs::file_size(path), Retention::kLeastSizeBytes);
  }
  must(writer->close());
  const auto frames = reader().frames();
  EXPECT_GT(must(frames->next())->time_ns, at(1000));
  EXPECT_EQ(frames->notes().size(), 1U);
  EXPECT_EQ(must(reader().span())->since_ns, at(1));
}

TEST_F(Recording, IsReplacedOnlyByForceAndNeverWhileWritten) {
  auto writer = create();
  append(*writer, 1, 3);
  EXPECT_TRUE(fails_with(RecordingWriter::create(path, {.force = true}), "another gpuwhy is writing"));
  writer.reset();
  EXPECT_TRUE(fails_with(RecordingWriter::create(path), "--force"));
  EXPECT_EQ(seconds_in(path), from_to(1, 3));
  record(1, {.force = true});
  EXPECT_EQ(seconds_in(path), from_to(1, 1));
  EXPECT_TRUE(fails_with(RecordingWriter::create(folder.path(), {.force = true}), "not a regular file"));
}

TEST_F(Recording, AResidentStoreCarriesOnWithOneWriter) {
  record(5, {.resident = true});
  const auto writer = create({.resident = true});
  append(*writer, 6, 6);
  EXPECT_TRUE(path_exists(path + "-wal"));
  EXPECT_TRUE(fails_with(RecordingWriter::create(path, {.resident = true}), "another gpuwhy is writing"));
  EXPECT_EQ(seconds_in(path), from_to(1, 6));
}

TEST_F(Recording, ANewerFormatIsRefusedUntouched) {
  record(3);
  sql("PRAGMA user_version = 2");
  const auto before = read_file(path);
  EXPECT_TRUE(fails_with(RecordingReader::open(path), "newer recording format 2"));
  EXPECT_TRUE(fails_with(RecordingWriter::create(path, {.force = true}), "newer"));
  EXPECT_TRUE(fails_with(RecordingWriter::create(path, {.resident = true}), "newer"));
  EXPECT_TRUE(read_file(path) == before);
}

TEST_F(Recording, OtherFilesAreNamedForWhatTheyAre) {
  EXPECT_TRUE(fails_with(RecordingReader::open(path), "No such file"));
  EXPECT_FALSE(looks_like_recording(folder.write("a.gpuwhy", "timestamp, name\n")));
  EXPECT_TRUE(fails_with(RecordingReader::open(path), "not a gpuwhy recording"));
  folder.write("a.gpuwhy", "");
  sql("CREATE TABLE chunks(id)");
  EXPECT_TRUE(fails_with(RecordingReader::open(path), "another program's SQLite"));
  EXPECT_TRUE(fails_with(RecordingWriter::create(path, {.resident = true}), "another program's SQLite"));
}

TEST_F(Recording, AnAgentKilledWhileItMadeTheFileStartsAgain) {
  folder.write("a.gpuwhy", "");
  sql("PRAGMA auto_vacuum = INCREMENTAL");
  ASSERT_GT(fs::file_size(path), 0);
  EXPECT_TRUE(RecordingWriter::create(path, {.resident = true}));
  EXPECT_TRUE(RecordingReader::open(path));
}

TEST_F(Recording, DamageIsReportedAndTheRestCanBeRead) {
  record(1300);
  sql("UPDATE chunks SET data = substr(data, 1, 500) WHERE batch = 1");
  EXPECT_TRUE(
      fails_with(reader().frames()->next(), "damaged from 2026-01-31T12:00:01.000Z to 2026-01-31T12:20"));
  EXPECT_EQ(seconds_in(path, {.since_ns = at(1201)}), from_to(1201, 1300));
  fs::resize_file(path, fs::file_size(path) / 2);
  EXPECT_TRUE(fails_with(RecordingReader::open(path), "damaged or cut short"));
}

TEST_F(Recording, CatchesUpAfterAFullDisk) {
  const auto writer = create();
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{60'000, usual.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  int second = 0;
  Status status = Ok{};
  while (status && second < 1000) status = writer->append(sample_frame(++second));
  setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_TRUE(fails_with(status, "disk is full"));
  EXPECT_FALSE(path_exists(path + "-journal"));
  EXPECT_EQ(seconds_in(path), from_to(1, second - 2));
  append(*writer, second + 1, second + 2);
  EXPECT_EQ(seconds_in(path), from_to(1, second + 2));
}

// Root may write anywhere, so it steps down first.
[[noreturn]] void exit_with_frame_count(const std::string& path) {
  constexpr uid_t kNobody = 65534;
  if (getuid() == 0 && setuid(kNobody) != 0) _exit(0);
  _exit(static_cast<int>(seconds_in(path).size()));
}

TEST_F(Recording, ACommitCutShortIsUndoneEvenOnAReadOnlyMedium) {
  record(50);
  const auto cut_short = sql("PRAGMA cache_size = 1");
  cut_short->run("BEGIN");
  cut_short->run("UPDATE chunks SET data = zeroblob(300000)");
  const TempFolder medium;
  for (const std::string name : {"a.gpuwhy", "a.gpuwhy-journal"})
    fs::permissions(medium.write(name, *read_file(folder.path(name))), fs::perms(0444));
  fs::permissions(medium.path(), fs::perms(0555));
  EXPECT_EXIT(exit_with_frame_count(medium.path("a.gpuwhy")), testing::ExitedWithCode(50), "");
  EXPECT_TRUE(path_exists(medium.path("a.gpuwhy-journal")));

  fs::permissions(medium.path(), fs::perms(0700));
  for (const char* name : {"a.gpuwhy", "a.gpuwhy-journal"})
    fs::permissions(medium.path(name), fs::perms(0600));
  EXPECT_EQ(seconds_in(medium.path("a.gpuwhy")), from_to(1, 50));
  EXPECT_FALSE(path_exists(medium.path("a.gpuwhy-journal")));
}

}  // namespace
}  // namespace gpuwhy
