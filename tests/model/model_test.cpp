#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "model/datasheet.hpp"
#include "model/plausibility.hpp"
#include "model/selection.hpp"

namespace gpuwhy {
namespace {

using enum GpuMetric;

TEST(Reading, AbsenceSurvivesArithmeticAndComparesFalse) {
  const Reading denied = Absence::denied;
  EXPECT_TRUE(denied.scaled(2).over(3.0).is(Absence::denied));
  EXPECT_TRUE(Reading(1.0).over(denied).is(Absence::denied));
  EXPECT_FALSE(denied.at_least(0) || denied.below(1));
  EXPECT_EQ(larger(denied, -5.0), Reading(-5.0));
  EXPECT_TRUE(Reading(std::nan("")).is(Absence::implausible));
  EXPECT_TRUE(Reading(1.0).over(0.0).is(Absence::implausible));
}

template <typename Metric>
void expect_sound_catalogue() {
  std::set<std::string_view> names;
  for (const Metric metric : kAll<Metric>) {
    const MetricInfo& entry = info(metric);
    SCOPED_TRACE(entry.name);
    EXPECT_TRUE(names.insert(entry.name).second);
    EXPECT_EQ(find_metric<Metric>(entry.name), metric);
    EXPECT_EQ(entry.name.ends_with("_total"), entry.kind == MetricKind::counter);
    EXPECT_EQ(entry.name.ends_with("_ratio"), entry.unit == Unit::ratio);
    EXPECT_EQ(entry.name.ends_with("_bytes"), entry.unit == Unit::bytes);
    EXPECT_TRUE(entry.help.ends_with('.'));
    Metrics<Metric> metrics;
    EXPECT_EQ(metrics.set(metric, entry.high), Reading(entry.high));
    EXPECT_TRUE(metrics.set(metric, 9223372036854775792.0).is(Absence::implausible));
  }
}

TEST(Catalogue, NamesCarryTheirUnitAndRangesKeepOutBlanks) {
  expect_sound_catalogue<GpuMetric>();
  expect_sound_catalogue<HostMetric>();
  expect_sound_catalogue<ProcessMetric>();
}

TEST(Catalogue, AFansSpeedIsNotRoundedToMegahertz) {
  EXPECT_EQ(format_value(info(fan_speed_hertz).unit, 16), "16 Hz");
  EXPECT_EQ(format_value(info(sm_clock_hertz).unit, 1.98e9), "1980 MHz");
}

TEST(Datasheet, MatchesWholeWords) {
  EXPECT_EQ(find_datasheet("NVIDIA A100-SXM4-80GB")->tensor_teraflops, 312);
  EXPECT_EQ(find_datasheet("NVIDIA L40S")->tensor_teraflops, 362);
  EXPECT_EQ(find_datasheet("NVIDIA H100 PCIe")->tensor_teraflops, 756);
  EXPECT_EQ(find_datasheet("NVIDIA GeForce RTX 4090 D")->tensor_teraflops, 0);  // It has fewer SMs.
  for (const char* other : {"NVIDIA A10G", "NVIDIA L40", "NVIDIA RTX A1000", ""})
    EXPECT_EQ(find_datasheet(other), nullptr) << other;
}

TEST(Plausibility, AnEngineCounterAtZeroIsStuckOnlyWhenContradicted) {
  GpuMetrics metrics;
  metrics.set(engine_active_ratio, 0.0);
  metrics.set(utilization_ratio, 0.5);
  EXPECT_FALSE(engine_counter_is_stuck(metrics));
  metrics.set(utilization_ratio, 0.99);
  EXPECT_TRUE(engine_counter_is_stuck(metrics));
  metrics.set(pcie_rx_bytes_per_second, 5e10);
  EXPECT_FALSE(engine_counter_is_stuck(metrics));
  metrics.set(sm_active_ratio, 0.4);
  metrics.set(fp64_active_ratio, 0.0);
  EXPECT_TRUE(engine_counter_is_stuck(metrics));
  drop_zero_counters(metrics);
  EXPECT_TRUE(metrics[engine_active_ratio].is(Absence::implausible));
  EXPECT_EQ(metrics[fp64_active_ratio], Reading(0.0));
}

TEST(Plausibility, TrafficBeyondTheLinkIsRefused) {
  GpuMetrics metrics;
  metrics.set(pcie_generation_max, 3.0);
  metrics.set(pcie_rx_bytes_per_second, 6e10);
  metrics.set(pcie_tx_bytes_per_second, 1.5e10);
  drop_impossible_readings(metrics);
  EXPECT_TRUE(metrics[pcie_rx_bytes_per_second].is(Absence::implausible));
  EXPECT_EQ(metrics[pcie_tx_bytes_per_second], Reading(1.5e10));
}

TEST(Selection, AUuidsBeginningMustNameOneCard) {
  const std::vector<Gpu> gpus = {{.index = 0, .uuid = "GPU-ab12"}, {.index = 1, .uuid = "GPU-ab34"}};
  EXPECT_FALSE(GpuSelection::parse("GPU-ab")->check(gpus));
  const auto second = GpuSelection::parse("gpu-AB3");
  EXPECT_TRUE(second->check(gpus));
  EXPECT_TRUE(second->includes(gpus[1]) && !second->includes(gpus[0]) && second->may_include(0));
  EXPECT_EQ(GpuSelection::parse("0")->check({}).error().message, "--gpu: there is no GPU 0, nor any other");
  for (const char* bad : {"", "-1", "3-1", "0-99999999", "all"})
    EXPECT_FALSE(GpuSelection::parse(bad)) << bad;
}

}  // namespace
}  // namespace gpuwhy
