// Checks that need more than one metric.
#pragma once

#include "model/frame.hpp"

namespace gpuwhy {

constexpr double kLongSilenceSeconds = 3;

// True when the engine counter has said for `seconds` that no kernel ran, while SM activity or utilization
// says that many did. Copies alone can do that honestly, so heavy link traffic at low power clears the
// counter.
bool engine_counter_is_stuck(const GpuMetrics& metrics, double seconds = 0);

// MIG has no utilization: true when every instance reads 0 while the card draws far more than an idle one.
bool instance_counters_are_stuck(const Gpu& card);

// For use when the engine counter is stuck. Marks as implausible the activity counters that read exactly 0;
// while SM activity moves, only the engine's.
void drop_zero_counters(GpuMetrics& metrics);

// Marks as implausible PCIe traffic beyond what the link can carry, and more memory used than there is.
void drop_impossible_readings(GpuMetrics& metrics);

}  // namespace gpuwhy
