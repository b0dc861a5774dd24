#include "sources/dcgm/card.hpp"

#include <algorithm>

#include "model/datasheet.hpp"
#include "model/plausibility.hpp"

namespace gpuwhy::dcgm {
namespace {

using enum GpuMetric;

// DCGM's window ends before the driver's, so it may rightly still read 0 for a job that has just begun.
constexpr int kLaggingSamples = 2;

// DCGM's own profiling covers Volta to Ada. For later cards it passes on the driver's counters, which a GB10
// lacks.
bool is_beyond_dcgm(const Gpu& gpu) {
  return gpu.name.find("GeForce") != std::string::npos || gpu.name.ends_with("GB10") ||
         gpu.architecture == "Kepler" || gpu.architecture == "Maxwell" || gpu.architecture == "Pascal";
}

Target target_of(const Gpu& gpu) {
  Target target{gpu.uuid, gpu.name};
  for (const Gpu& instance : gpu.instances) {
    target.instance_ids.push_back(instance.gpu_instance_id.value_or(UINT32_MAX));
    target.layout += instance.uuid;
  }
  return target;
}

class CountedCard final : public CardReader {
 public:
  CountedCard(std::unique_ptr<CardReader> card, Client& client, const Clock& clock)
      : card_(std::move(card)), client_(client), clock_(clock), heard_ns_(clock.steady_ns()) {}

  bool attached() const override { return card_->attached(); }
  Gpu identity() override { return card_->identity(); }
  std::int64_t rates_ready_ns() const override { return card_->rates_ready_ns(); }
  std::int64_t slow_age_ns() const override { return card_->slow_age_ns(); }

  Gpu read_levels() override {
    const std::int64_t began_ns = system_clock().steady_ns();
    Gpu gpu = card_->read_levels();
    asked_.reset();
    if (gpu.state == GpuState::ok && gpu.metrics[sm_active_ratio].is(Absence::unsupported) &&
        !gpu.uuid.empty() && !is_beyond_dcgm(gpu) && gpu.mig_enabled != gpu.instances.empty())
      client_.ask(asked_.emplace(target_of(gpu)), began_ns);
    return gpu;
  }

  void read_rates(Gpu& gpu) override {
    card_->read_rates(gpu);
    if (!asked_ || gpu.state != GpuState::ok) return;
    const Answer answer = client_.await(*asked_);
    gpu.counters_detail = answer.lack.detail;
    const std::span parts = gpu.mig_enabled ? std::span(gpu.instances) : std::span(&gpu, 1);
    for (std::size_t i = 0; i < parts.size(); ++i) {
      for (const Counter& counter : kCounters) {
        const Reading reading =
            i < answer.metrics.size() ? answer.metrics[i][counter.metric] : answer.lack.absence;
        if (reading.is(Absence::implausible)) ++rejected_;
        // The driver has its own ways to tell traffic.
        if (reading || !is_traffic(counter)) parts[i].metrics.set(counter.metric, reading);
      }
    }
    drop_impossible_readings(gpu.metrics);
    doubt_zeros(gpu, parts);
    for (Gpu& part : parts) {
      estimate_flops_utilization(part.metrics, gpu);
      if (part.metrics[sm_active_ratio]) gpu.counters_source = part.counters_source = "dcgm";
    }
    if (const Reading own = gpu.metrics[rejected_readings_total])
      gpu.metrics.set(rejected_readings_total, *own + rejected_);
  }

 private:
  void doubt_zeros(Gpu& gpu, std::span<Gpu> parts) {
    const std::int64_t now_ns = clock_.steady_ns();
    if (!engine_counter_is_stuck(gpu.metrics, kLongSilenceSeconds)) heard_ns_ = now_ns;
    const bool stuck = gpu.mig_enabled ? instance_counters_are_stuck(gpu)
                                       : engine_counter_is_stuck(gpu.metrics, to_seconds(now_ns - heard_ns_));
    silent_samples_ = stuck ? std::min(silent_samples_, kLaggingSamples) + 1 : 0;
    if (!stuck) return;
    for (Gpu& part : parts) {
      const GpuMetrics read = part.metrics;
      drop_zero_counters(part.metrics);
      for (const Counter& counter : kCounters) {
        if (part.metrics[counter.metric] == read[counter.metric]) continue;
        if (silent_samples_ <= kLaggingSamples) {
          part.metrics.set(counter.metric, Absence::pending);
        } else {
          ++rejected_;
        }
      }
    }
    if (!parts.front().metrics[sm_active_ratio])
      gpu.counters_detail =
          "DCGM's counters read 0 while the card works; if that lasts, restart its host engine";
  }

  std::unique_ptr<CardReader> card_;
  Client& client_;
  const Clock& clock_;
  std::optional<Target> asked_;
  std::int64_t heard_ns_;  // When the counters last agreed with utilization.
  int silent_samples_ = 0;
  double rejected_ = 0;
};

}  // namespace

std::unique_ptr<CardReader> with_counters(std::unique_ptr<CardReader> card, Client& client,
                                          const ReadPlan& plan, const Clock& clock) {
  if (!plan.exclusive_counters || !plan.metrics.has_any(GpuMetricSet::of(MetricGroup::counters))) return card;
  return std::make_unique<CountedCard>(std::move(card), client, clock);
}

}  // namespace gpuwhy::dcgm
