#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>
#include <unistd.h>

#include <random>

#include "recorder/collector.hpp"
#include "recorder/trace_writer.hpp"
#include "support/temp_folder.hpp"
#include "trace/import/load.hpp"
#include "tracer/block_reader.hpp"
#include "tracer/cupti_library.hpp"

namespace gpuwhy::recorder {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using tracer::BlockWriter;
using tracer::Tag;

constexpr std::int64_t kNoon = 1'769'860'800'000'000'000;

void put_kernel(BlockWriter& out, std::int64_t start_ns, int ordinal = 0) {
  out.record(Tag::kernel, kNoon + start_ns, 10, ordinal, ordinal + 1, 7, 1, 0, out.text("gemm"));
}

class RecordedTrace : public testing::Test {
 protected:
  RecordedTrace() { writer.open(path, false); }

  void add(std::uint32_t source) { writer.add(source, out.take().bytes); }
  void end() {
    writer.add_own([](BlockWriter& own) { own.record(Tag::end, kNoon, 1); });
  }
  Result<trace::Timeline> load_bytes(std::string_view bytes) {
    return trace::load(folder.write("copy", bytes));
  }

  TempFolder folder;
  std::string path = folder.path("trace");
  TraceWriter writer;
  BlockWriter out;
};

RC_GTEST_PROP(TraceBlock, GivesBackWhatWasWritten,
              (const std::vector<std::tuple<std::int64_t, std::uint64_t, std::string>>& records)) {
  BlockWriter out;
  for (const auto& [time_ns, number, text] : records) out.record(Tag::mark, time_ns, number, out.text(text));
  const std::string bytes = out.take().bytes;
  tracer::BlockReader reader(bytes);
  tracer::Record record;
  for (const auto& [time_ns, number, text] : records) {
    RC_ASSERT(reader.next(record));
    RC_ASSERT(record.time_ns == time_ns && record[0] == number && reader.text(record[1]) == text &&
              record[2] == 0);
  }
  RC_ASSERT(!reader.next(record) && !reader.damaged());
}

TEST_F(RecordedTrace, OpensWhereverItIsCut) {
  std::vector<std::uint64_t> ends;
  for (int i = 0; i < 3; ++i) {
    put_kernel(out, std::int64_t{100} * i);
    add(1);
    ends.push_back(writer.bytes());
  }
  end();
  const std::string whole = *read_file(path);
  for (std::size_t size = tracer::kMagic.size(); size <= whole.size(); ++size) {
    const auto timeline = load_bytes(whole.substr(0, size));
    ASSERT_TRUE(timeline) << timeline.error().message;
    EXPECT_EQ(timeline->events.size(), std::ranges::upper_bound(ends, size) - ends.begin());
    EXPECT_EQ(timeline->warnings.size(), size < whole.size() ? 1 : 0);
  }
  EXPECT_EQ(load_bytes(whole.substr(0, ends[1]) + std::string(100, '\0'))->events.size(), 2);
}

TEST_F(RecordedTrace, GivesTheOffsetOfDamage) {
  put_kernel(out, 0);
  add(1);
  const std::uint64_t second = writer.bytes();
  put_kernel(out, 100);
  add(1);
  std::string bytes = *read_file(path);
  bytes[bytes.size() - 8] ^= 1;
  EXPECT_THAT(load_bytes(bytes).error().message,
              HasSubstr("at byte " + std::to_string(second) + ": a block is"));
  bytes[8] = 2;
  EXPECT_THAT(load_bytes(bytes).error().message, HasSubstr("version 2"));
}

TEST_F(RecordedTrace, UnpacksNoMoreThanTheLimit) {
  for (int i = 0; i < 10; ++i) {
    out.text(std::string(30'000, 'x'));
    add(1);
  }
  setenv("GPUWHY_TRACE_MAX_UNPACKED", "100KiB", 1);
  const auto timeline = trace::load(path);
  unsetenv("GPUWHY_TRACE_MAX_UNPACKED");
  EXPECT_THAT(timeline.error().message, HasSubstr("unpacks to more than"));
}

TEST_F(RecordedTrace, SkipsTagsAndFieldsOfLaterVersions) {
  out.record(static_cast<Tag>(200), kNoon, 1, 2);
  out.record(Tag::memset, kNoon + 5, 10, 0, 1, 7, 1, 0, 512, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18);
  add(1);
  const auto timeline = trace::load(path);
  ASSERT_EQ(timeline->events.size(), 1);
  EXPECT_EQ(timeline->detail(timeline->events[0]).bytes, 512);
}

TEST_F(RecordedTrace, SurvivesRecordsOfAnyValues) {
  std::mt19937_64 random(1);
  const auto any = [&] { return random() % 4 == 0 ? random() >> random() % 64 : random() % 3; };
  for (std::uint32_t block = 0; block < 300; ++block) {
    out.text("one");
    for (int i = 0; i < 20; ++i) {
      const auto later = any();
      const auto time_ns = static_cast<std::int64_t>(later - any());
      out.record(static_cast<Tag>(1 + random() % 24), time_ns, any(), any(), any(), any(), any(), any(),
                 any());
    }
    add(block % 4);
  }
  const auto timeline = trace::load(path);
  ASSERT_TRUE(timeline);
  EXPECT_GT(timeline->events.size(), 1000);
  for (const trace::Event& event : timeline->events) ASSERT_LE(event.start_ns, event.end_ns);
}

TEST_F(RecordedTrace, NumbersCardsAsTheDriverDoesAndKeepsInstancesApart) {
  for (const char* uuid : {"GPU-whole", "MIG-a", "MIG-b"}) out.record(Tag::card, kNoon, 3, out.text(uuid));
  out.record(Tag::metric, kNoon, 4, out.text("power_watts"), std::bit_cast<std::uint64_t>(300.0));
  add(0);
  std::uint32_t source = 0;
  for (const char* uuid : {"GPU-unknown", "GPU-a", "GPU-b", "GPU-a"}) {
    out.record(Tag::process, kNoon, ++source);
    put_kernel(out, 0);
    out.record(Tag::device, kNoon, 0, out.text(uuid));
    add(source);
  }
  const auto timeline = trace::load(path);
  std::vector<std::int64_t> ordinals;
  for (const trace::Track& track : timeline->tracks)
    ordinals.push_back(timeline->devices[track.device].ordinal);
  EXPECT_THAT(ordinals, ElementsAre(0, 3, 4, 3));
  EXPECT_EQ(timeline->metrics.size(), 2);
}

TEST_F(RecordedTrace, JoinsWorkToTheLaunchOfItsOwnImageAfterExec) {
  for (const std::uint32_t source : {1, 2}) {
    out.record(Tag::process, kNoon, 42);
    out.record(Tag::call, kNoon + std::int64_t{1000} * source, 5, 42, 1, out.text("cudaLaunchKernel"));
    put_kernel(out, 1000 * source + 7);
    add(source);
  }
  const auto timeline = trace::load(path);
  ASSERT_EQ(timeline->events.size(), 4);
  std::vector<std::int64_t> delays_ns;
  for (const trace::Event& event : timeline->events) {
    if (event.kind != trace::Kind::kernel) continue;
    delays_ns.push_back(event.start_ns - timeline->events[event.parent].start_ns);
  }
  EXPECT_THAT(delays_ns, ElementsAre(7, 7));
}

// The fixture was recorded from the simulated driver, and is never made again.
TEST(RecordedFormat, VersionOneStillOpens) {
  const auto timeline = trace::load("tests/recorder/fixtures/format-1.trace");
  ASSERT_TRUE(timeline);
  std::vector<std::pair<std::string_view, std::int64_t>> kernels;
  for (const trace::Event& event : timeline->events) {
    if (event.kind == trace::Kind::kernel) kernels.emplace_back(timeline->name(event), event.duration_ns());
  }
  EXPECT_THAT(kernels, ElementsAre(testing::Pair("gemm", 300'000)));
  EXPECT_TRUE(timeline->simulated && timeline->warnings.empty() && !timeline->metrics.empty());
}

TEST(Collector, HearsOnlyWhoKnowsTheSecretHoweverTheBytesAreSplit) {
  Collector collector;
  tracer::Settings settings;
  ASSERT_TRUE(collector.listen(settings));
  std::vector<std::string> blocks;
  for (const std::uint64_t secret : {settings.secret + 1, settings.secret}) {
    const Descriptor client(socket(AF_UNIX, SOCK_STREAM, 0));
    ASSERT_EQ(settings.reach(client.get(), connect), 0);
    const std::string message = std::string("\2\0\0\0", 4) + (secret == settings.secret ? "hi" : "no");
    for (const char byte : std::string(reinterpret_cast<const char*>(&secret), 8) + message) {
      send(client.get(), &byte, 1, MSG_NOSIGNAL);
      collector.advance(
          [&](std::uint32_t /*source*/, std::string_view block) { blocks.emplace_back(block); });
    }
  }
  EXPECT_THAT(blocks, ElementsAre("hi"));
}

TEST(CuptiSearch, PrefersOneThatIsLoadedAndThenTheRuntimesVersion) {
  const TempFolder folder;
  const std::string newer = folder.write("site-packages/nvidia/cu13/lib/libcupti.so.13", "");
  const std::string own = folder.write("site-packages/nvidia/cuda_cupti/lib/libcupti.so.12", "");
  const std::string toolkits = folder.write("cuda/extras/CUPTI/lib64/libcupti.so.11.8", "");
  tracer::CuptiPlaces places{.loaded = {folder.path("site-packages/nvidia/cuda_runtime/lib/libcudart.so.12")},
                             .toolkits = {folder.path("cuda")}};
  EXPECT_THAT(tracer::cupti_candidates(places), ElementsAre(own, newer, toolkits));
  places.loaded.emplace_back("/torch/lib/libcupti-1a2b.so.11.7");
  EXPECT_THAT(tracer::cupti_candidates(places), ElementsAre(places.loaded.back()));
}

}  // namespace
}  // namespace gpuwhy::recorder
