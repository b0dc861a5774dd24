#include "power/work_meter.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/waiting.hpp"

namespace gpuwhy::power {
namespace {

constexpr std::int64_t kSampleNs = 500 * kNsPerMs;
constexpr std::int64_t kPollNs = 50 * kNsPerMs;

constexpr ProxyInfo kProxies[kProxyCount] = {
    {"tensor", "tensor activity × SM clock", GpuMetric::tensor_active_ratio, GpuMetric::sm_clock_hertz},
    {"fp32", "FP32 activity × SM clock", GpuMetric::fp32_active_ratio, GpuMetric::sm_clock_hertz},
    {"fp16", "FP16 activity × SM clock", GpuMetric::fp16_active_ratio, GpuMetric::sm_clock_hertz},
    {"fp64", "FP64 activity × SM clock", GpuMetric::fp64_active_ratio, GpuMetric::sm_clock_hertz},
    {"bandwidth", "memory bandwidth", GpuMetric::dram_active_ratio, GpuMetric::memory_clock_hertz},
    {"clock", "utilization × SM clock", GpuMetric::utilization_ratio, GpuMetric::sm_clock_hertz},
};

using Samples = std::vector<std::vector<Gpu>>;  // For each moment, the cards.

// Of the moments that have the readings.
Reading mean_of(const Samples& samples, std::size_t card, GpuMetric metric,
                std::optional<GpuMetric> times = std::nullopt) {
  double sum = 0;
  double count = 0;
  for (const std::vector<Gpu>& gpus : samples) {
    const Reading value = gpus[card].metrics[metric];
    const Reading factor = times ? gpus[card].metrics[*times] : Reading(1.0);
    if (!value || !factor) continue;
    sum += *value * *factor;
    ++count;
  }
  return count > 0 ? Reading(sum / count) : Absence::unsupported;
}

Reading plus(Reading a, Reading b) { return a && b ? Reading(*a + *b) : Absence::unsupported; }

Measurement sum_up(const Samples& samples) {
  Measurement result{.power_watts = 0.0, .sm_clock_hertz = 0.0};
  const std::size_t count = samples.back().size();
  for (std::size_t card = 0; card < count; ++card) {
    CardWork& work = result.cards.emplace_back();
    for (std::size_t proxy = 0; proxy < kProxyCount; ++proxy) {
      work.activity[proxy] = mean_of(samples, card, kProxies[proxy].activity);
      work.rate[proxy] = mean_of(samples, card, kProxies[proxy].activity, kProxies[proxy].clock);
    }
    for (const Process& process : samples.back()[card].processes) {
      if (process.type != ProcessType::graphics) work.pids.insert(process.pid);
    }
    result.power_watts = plus(result.power_watts, mean_of(samples, card, GpuMetric::power_watts));
    result.sm_clock_hertz = plus(result.sm_clock_hertz, mean_of(samples, card, GpuMetric::sm_clock_hertz));
    result.temperature_celsius =
        larger(result.temperature_celsius, mean_of(samples, card, GpuMetric::temperature_celsius));
  }
  result.sm_clock_hertz = result.sm_clock_hertz.over(static_cast<double>(count));
  return result;
}

}  // namespace

const ProxyInfo& info_of(Proxy proxy) { return kProxies[static_cast<std::size_t>(proxy)]; }

GpuMetricSet work_metrics() {
  GpuMetricSet metrics{GpuMetric::power_watts, GpuMetric::temperature_celsius};
  for (const ProxyInfo& proxy : kProxies) {
    metrics.add(proxy.activity);
    metrics.add(proxy.clock);
  }
  return metrics;
}

Result<std::vector<Gpu>> WorkMeter::sample_after(std::int64_t pause_ns) {
  const Error interrupted{"interrupted"};
  simulated_ns_ += pause_ns;
  const std::int64_t due_ns = system_clock().steady_ns() + (simulated_clock_ ? 0 : pause_ns);
  while (system_clock().steady_ns() < due_ns) {
    if (!sleep_unless_stopped(std::min(due_ns, system_clock().steady_ns() + kPollNs))) return interrupted;
    if (source_ != nullptr) source_->poll();
  }
  auto frame = sampler_.sample(simulated_ns_).value_or(interrupted);
  if (!frame) return frame.error();
  std::vector<Gpu> gpus;
  for (const int index : indices_) {
    const auto gpu = std::ranges::find(frame->gpus, index, &Gpu::index);
    if (gpu == frame->gpus.end() || gpu->state != GpuState::ok)
      return Error{strf("GPU {} can no longer be read", index)};
    gpus.push_back(std::move(*gpu));
  }
  return gpus;
}

Result<Measurement> WorkMeter::measure(std::int64_t settle_ns, std::int64_t window_ns) {
  // Each sample covers the time since the last, so these two keep the old limit out of the window.
  for (const std::int64_t pause_ns :
       {std::min(kSampleNs, settle_ns), settle_ns - std::min(kSampleNs, settle_ns)}) {
    if (const auto settled = sample_after(pause_ns); !settled) return settled.error();
  }
  if (source_ != nullptr) {
    if (const Status begun = source_->begin(); !begun) return begun.error();
  }
  Samples samples;
  const std::int64_t count = std::max<std::int64_t>(1, window_ns / kSampleNs);
  for (std::int64_t taken = 0; taken < count; ++taken) {
    auto gpus = sample_after(window_ns / count);
    if (!gpus) return gpus.error();
    samples.push_back(std::move(*gpus));
  }
  Measurement result = sum_up(samples);
  if (source_ != nullptr) {
    auto throughput = source_->end();
    if (!throughput) return throughput.error();
    result.throughput = std::move(*throughput);
  }
  return result;
}

}  // namespace gpuwhy::power
