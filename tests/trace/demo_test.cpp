#include "trace/demo/demo.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "trace/analysis/summary.hpp"

namespace gpuwhy::trace {
namespace {

TEST(DemoTrace, AllWorkFollowsItsLaunchAndWaitsItsTurn) {
  const Timeline timeline = demo_timeline({.steps = 2, .ranks = 3});
  EXPECT_TRUE(timeline.simulated);
  EXPECT_TRUE(timeline.warnings.empty());
  ASSERT_TRUE(std::ranges::any_of(timeline.events, [](const Event& event) { return is_work(event.kind); }));
  for (const Event& event : timeline.events) {
    if (!is_work(event.kind)) continue;
    ASSERT_NE(event.parent, kNone);
    ASSERT_GT(event.start_ns, timeline.events[event.parent].start_ns);
    ASSERT_EQ(event.depth, 0);
  }
}

TEST(DemoTrace, TheLoaderIsTheMainCauseUntilItIsTuned) {
  const auto loader = static_cast<std::size_t>(IdleCause::data_loader);
  const DeviceSummary before = summarise(demo_timeline({.steps = 3})).devices.at(0);
  const DeviceSummary after = summarise(demo_timeline({.steps = 3, .tuned = true})).devices.at(0);
  EXPECT_EQ(before.idle_by_cause[loader], std::ranges::max(before.idle_by_cause));
  EXPECT_GT(before.idle_ns, before.span_ns / 4);
  EXPECT_LT(after.idle_by_cause[loader], before.idle_by_cause[loader] / 50);
  EXPECT_EQ(after.kernel_count, before.kernel_count);
}

}  // namespace
}  // namespace gpuwhy::trace
