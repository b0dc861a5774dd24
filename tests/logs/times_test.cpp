// How a log's times are spelt, and what clocks do to them.
#include <gtest/gtest.h>

#include "base/format.hpp"
#include "base/units.hpp"
#include "logs/read_log.hpp"

namespace gpuwhy {
namespace {

using enum GpuMetric;
using Seconds = std::vector<double>;
using Timing = FrameSource::Timing;

ReadLog read_stamps(const std::vector<std::string>& stamps, const LogOptions& options = {}) {
  std::string text = "timestamp;gpu;power_w\n";
  for (std::size_t i = 0; i < stamps.size(); ++i) text += strf("{};0;{}\n", stamps[i], i + 1);
  return read_text(text, options);
}

TEST(Times, Spellings) {
  for (const char* stamp :
       {"2026/03/14 10:00:00.000", "2026-03-14T09:00:00Z", "2026-03-14 14:30:00+05:30",
        "2026-03-14T04:00:00-0500", "14.03.2026 10:00", "3/14/2026 10:00:00 AM", "14/03/26 10:00:00,0",
        "Sat Mar 14 09:00:00 UTC 2026", "14-Mar-2026 10:00:00", "March 14, 2026 10:00", "20260314_100000",
        "20260314100000", "2026-03-14_10-00-00", "1773478800", "1773478800.0", "1773478800000",
        "1773478800000000000", "1.7734788E+09"}) {
    const ReadLog log = read_stamps({stamp});
    ASSERT_EQ(log.error, "") << stamp;
    EXPECT_EQ(log.frames.at(0).time_ns, kTenOClockNs) << stamp;
  }
  EXPECT_EQ(read_stamps({"46095.416666667", "46095.416678241"}).frames.at(1).time_ns,
            kTenOClockNs + kNsPerSecond);
  EXPECT_EQ(read_stamps({"59:59.5", "00:00.5"}).intervals_seconds(), (Seconds{1, 1}));
  EXPECT_HAS(read_stamps({"2026-02-30 10:00:00"}).error, "line 2: no readable time");
}

TEST(Times, DayOrMonthFirst) {
  EXPECT_HAS(read_stamps({"03/04/2026 10:00:00"}).error, "line 2: \"03/04/2026 10:00:00\" may have the day");
  const std::int64_t day_ns = 86400 * kNsPerSecond;
  EXPECT_EQ(read_stamps({"03/04/2026 10:00:00"}, {.date_order = DateOrder::mdy}).frames.at(0).time_ns,
            kTenOClockNs - 10 * day_ns);
  EXPECT_EQ(read_stamps({"12/03/2026 10:00:00", "13/03/2026 10:00:00"}).frames.at(0).time_ns,
            kTenOClockNs - 2 * day_ns);
  EXPECT_HAS(read_stamps({"03/14/2026 10:00:00"}, {.date_order = DateOrder::dmy}).error,
             "does not have the day first");
}

TEST(Times, MidnightWithoutADate) {
  const ReadLog log = read_stamps({"23:59:58", "23:59:59", "00:00:00"});
  EXPECT_EQ(log.intervals_seconds(), (Seconds{1, 1, 1}));
  EXPECT_EQ(log.timing, Timing::time_of_day);
  EXPECT_EQ(log.notes, "");
}

TEST(Times, EqualStampsAreSpread) {
  EXPECT_EQ(read_stamps({"10:00:01", "10:00:01", "10:00:02", "10:00:02", "10:00:03"}).intervals_seconds(),
            Seconds(5, 0.5));
  EXPECT_EQ(read_stamps({"10:01", "10:01", "10:02", "10:02"}).intervals_seconds(), Seconds(4, 30));
}

TEST(Times, AHoleHasNoWeight) {
  const ReadLog log = read_stamps({"0", "1000", "1002", "1004", "1006", "5000", "5002"});
  EXPECT_EQ(log.intervals_seconds(), Seconds(7, 2));
  EXPECT_EQ(log.frames.at(5).time_ns - log.frames[0].time_ns, 5000 * kNsPerSecond);
  EXPECT_HAS(log.notes, "2 holes");
}

TEST(Times, AClockThatStepsBack) {
  const ReadLog log = read_stamps({"4000", "4001", "4002", "403", "404"});
  EXPECT_EQ(log.intervals_seconds(), Seconds(5, 1));
  EXPECT_EQ(log.frames.at(4).time_ns - log.frames[0].time_ns, 4 * kNsPerSecond);
  EXPECT_HAS(log.notes, "1 step back in time (line 5");
  EXPECT_EQ(read_stamps({"2026-03-29 01:59:59", "2026-03-29 03:00:00"}).intervals_seconds(), Seconds(2, 1));
}

TEST(Times, NewestFirst) {
  const ReadLog log = read_stamps({"30", "20", "10"});
  EXPECT_EQ(log.at(0, power_watts), 3.0);
  EXPECT_EQ(log.intervals_seconds(), Seconds(3, 10));
}

}  // namespace
}  // namespace gpuwhy
