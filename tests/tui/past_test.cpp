#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "store/reader.hpp"
#include "store/writer.hpp"
#include "support/temp_folder.hpp"
#include "tui/file_feed.hpp"
#include "tui/node.hpp"

namespace gpuwhy::tui {
namespace {

constexpr GpuMetric kPower = GpuMetric::power_watts;

TEST(MemoryPast, GivesFramesBackExactly) {
  MemoryPast past;
  std::vector<Frame> frames;
  for (int second = 0; second < 30; ++second)
    past.add(frames.emplace_back(frame_at(second, 8 - second / 10)));
  for (const Frame& frame : frames) EXPECT_EQ(moment_at(past, frame.time_ns).value().frame, frame);
}

TEST(MemoryPast, KeepsToItsBudgetWithTheRecentFramesWholeAndOldOnesSparse) {
  MemoryPast past({.frame_bytes = 50'000, .trend_rows = 300});
  for (int second = 0; second <= 20'000; ++second) past.add(frame_at(second, 2));
  EXPECT_LE(past.bytes(), 50'000);
  EXPECT_LE(past.trends({}).size(), 300);
  EXPECT_EQ(past.span()->first_ns, at_second(0));
  for (int second = 19'970; second <= 20'000; ++second)
    EXPECT_EQ(past.at_or_before(at_second(second)), at_second(second));
  EXPECT_GT(past.at_or_before(at_second(10'000)), at_second(9'000));
  const Axis axis{at_second(20'000), 200 * kNsPerSecond, 100};
  for (const float watts : past.trends(axis).line({1}, kPower, axis)) EXPECT_NEAR(watts, 150, 25);
}

TEST(MemoryPast, AClockThatGoesBackKeepsTimesInOrder) {
  MemoryPast past;
  for (const int second : {1, 2, 50, 51, 3}) past.add(frame_at(second));
  EXPECT_EQ(past.span()->last_ns, at_second(3));
  EXPECT_EQ(past.size(), 3);
}

TEST(Trends, AGapOrAnAbsentReadingStaysAHole) {
  Trends trends;
  for (const int second : {1, 2, 5, 6}) {
    Frame frame = frame_at(second);
    if (second == 5) frame.gpus[0].metrics.set(kPower, Absence::stale);
    trends.add(frame);
  }
  Line line = trends.line({0}, kPower, {at_second(6), kNsPerSecond, 7});
  std::ranges::replace_if(line, [](float watts) { return std::isnan(watts); }, -1);
  EXPECT_EQ(line, (Line{-1, 101, 102, -1, -1, -1, 106}));
  EXPECT_TRUE(std::isnan(trends.line({9}, kPower, {at_second(6), kNsPerSecond, 1})[0]));
}

TEST(Trends, AnInstanceKeepsItsLineWhenItsPositionChanges) {
  Trends trends;
  Frame frame = frame_at(1, 2);
  for (const std::uint32_t id : {1, 2}) {
    Gpu& instance =
        frame.gpus[0].instances.emplace_back(Gpu{.index = static_cast<int>(id) - 1, .gpu_instance_id = id});
    instance.metrics.set(GpuMetric::sm_active_ratio, 0.25 * id);
  }
  trends.add(frame);
  frame.time_ns = at_second(2);
  frame.gpus[0].instances.erase(frame.gpus[0].instances.begin());
  frame.gpus[0].instances[0].index = 0;
  trends.add(frame);
  const Axis axis{at_second(2), kNsPerSecond, 2};
  const Subject second = Subject::of(frame.gpus[0], frame.gpus[0].instances[0]);
  EXPECT_EQ(trends.line(second, GpuMetric::sm_active_ratio, axis), (Line{0.5, 0.5}));
  EXPECT_TRUE(std::isnan(trends.line(second, kPower, axis)[0]));
  EXPECT_EQ(trends.line({1}, kPower, axis), (Line{101, 101}));
}

TEST(RecordingFeed, SeeksAcrossAGapAndDrawsLongGraphsFromRollUps) {
  const TempFolder folder;
  const auto writer = RecordingWriter::create(folder.path("r"), {.commit_every_ns = 500 * kNsPerSecond});
  for (int i = 0; i < 2000; ++i) ASSERT_TRUE((*writer)->append(frame_at(i < 1000 ? i : 49'000 + i, 2)));
  ASSERT_TRUE((*writer)->close());
  const auto reader = RecordingReader::open(folder.path("r"));
  const auto feed = recording_feed("r", *reader->frames(), std::make_shared<RecordingReader>(*reader), {},
                                   *GpuSelection::parse("1"));
  Past& past = *(*feed)->nodes[0].past;
  EXPECT_EQ(past.span()->last_ns, at_second(50'999));
  EXPECT_EQ(past.at_or_before(at_second(30'000)), at_second(999));
  EXPECT_EQ(past.after(at_second(30'000)), at_second(50'000));
  const Frame frame = moment_at(past, at_second(50'042)).value().frame;
  ASSERT_EQ(frame.gpus.size(), 1);
  EXPECT_EQ(frame.gpus[0].metrics[kPower], Reading(142.0));
  const Axis axis{at_second(51'000), 500 * kNsPerSecond, 102};
  const Line line = past.trends(axis).line({1}, kPower, axis);
  EXPECT_NEAR(line.front(), 150, 5);
  EXPECT_TRUE(std::isnan(line[50]));
  EXPECT_NEAR(line.back(), 150, 5);
}

}  // namespace
}  // namespace gpuwhy::tui
