#include "diagnosis/rolling.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "diagnosis/cards.hpp"
#include "diagnosis/diagnose.hpp"
#include "diagnosis/window.hpp"

namespace gpuwhy::testing {
namespace {

Gpu multiplying() { return counted_card(0.95, 0.9, 0.25, {{GpuMetric::utilization_ratio, 1.0}}); }
Gpu at_rest() { return counted_card(0, 0, 0, {{GpuMetric::utilization_ratio, 0.0}}); }

TEST(RollingDiagnosis, AgreesWithAWindowOverTheSameFrames) {
  // A bit for each of the last ten seconds.
  for (unsigned working = 0; working < 1024; working += 7) {
    RollingDiagnosis rolling;
    Window window;
    std::vector<Diagnosis> rolled;
    for (unsigned second = 0; second < 15; ++second) {
      const bool works = second < 5 || (working >> (second - 5) & 1U) != 0;
      const Frame frame =
          frame_of({with(holding(works ? multiplying() : at_rest()),
                         {{GpuMetric::memory_used_bytes, (20 + second * (working % 2)) * kGiB}})},
                   second);
      rolled = rolling.add(frame);
      if (second >= 5) window.add(frame);
    }
    const Diagnosis whole = diagnose(window.summarise())[0];
    EXPECT_EQ(rolled[0].verdict.kind, whole.verdict.kind) << working;
    EXPECT_EQ(rolled[0].verdict.window_seconds, whole.verdict.window_seconds) << working;
    if (working >= 512) {  // It works in the last frame.
      EXPECT_TRUE(std::ranges::equal(rolled[0].findings, whole.findings, {}, &Finding::kind, &Finding::kind))
          << working;
    }
  }
}

TEST(RollingDiagnosis, ACardThatItsJobHasLeftIsIdleAtOnce) {
  RollingDiagnosis rolling;
  for (int second = 0; second < 9; ++second) rolling.remember(frame_of({holding(multiplying())}, second));
  EXPECT_EQ(rolling.add(frame_of({at_rest()}, 9))[0].verdict.kind, VerdictKind::idle);
}

}  // namespace
}  // namespace gpuwhy::testing
