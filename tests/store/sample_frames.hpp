// fixtures/format-1.gpuwhy holds sample_frame(1) to sample_frame(120): changing them breaks its test.
#pragma once

#include "base/units.hpp"
#include "model/frame.hpp"

namespace gpuwhy {

constexpr std::int64_t kStartNs = 1'769'860'800 * kNsPerSecond;  // 2026-01-31T12:00:00Z

inline Process sample_process(std::uint32_t pid, int second) {
  Process process{.pid = pid,
                  .type = ProcessType::both,
                  .visibility = Visibility::visible,
                  .uid = 0,
                  .parent_pid = 1,
                  .start_ticks = 7'000'000'000,
                  .gpu_instance_id = 3,
                  .compute_instance_id = 0,
                  .user = "ml",
                  .name = "python",
                  .command = std::string("python \xff\n\0 train.py", 19)};
  process.metrics.set(ProcessMetric::memory_bytes, 1e9 + second);
  process.metrics.set(ProcessMetric::cpu_cores, Absence::denied);
  return process;
}

// Every value lies on a step of its unit, so that it is stored exactly.
inline Frame sample_frame(int second) {
  Frame frame{kStartNs + second * kNsPerSecond, kNsPerSecond, true, {"node-1", "580.65.06", "13.0"}};
  frame.host.metrics.set(HostMetric::cpu_busy_ratio, second % 100 / 100.0);
  Gpu card{.index = 2,
           .uuid = "GPU-a",
           .name = "H100",
           .pci_bus_id = "00000000:01:00.0",
           .architecture = "Hopper",
           .compute_mode = "default",
           .minor_number = 0,
           .unified_memory = true,
           .mig_enabled = true,
           .processes_absent = std::nullopt,
           .processes = {sample_process(41, second)}};
  card.metrics.set(GpuMetric::power_watts, 100.25 + second % 60);
  card.metrics.set(GpuMetric::energy_joules_total, 5e9 + 0.125 * second);
  card.metrics.set(GpuMetric::memory_used_bytes,
                   static_cast<double>(std::int64_t{second} * second * 7919 % 1'000'003));
  card.metrics.set(GpuMetric::pcie_rx_bytes_per_second, 1e7 * (1000 + second % 9000));
  card.metrics.set(GpuMetric::temperature_margin_celsius, 5.0 - second % 11);
  card.metrics.set(GpuMetric::fan_ratio, Absence::unsupported);
  card.metrics.set(GpuMetric::sm_active_ratio, second % 7 == 1 ? Reading(Absence::pending) : 0.8765);
  if (second > 10 && second <= 20)
    card.processes.insert(card.processes.begin() + second % 2, sample_process(42, second));
  Gpu instance{.uuid = "MIG-a", .vendor = "", .gpu_instance_id = 3, .compute_instance_id = 0};
  instance.processes = {card.processes.front()};
  instance.metrics.set(GpuMetric::tensor_active_ratio, 0.5);
  card.instances = {instance};

  Gpu other{.index = 5, .uuid = "GPU-b"};
  other.metrics.set(GpuMetric::power_watts, 70.0);
  if (second > 60 && second <= 90) {
    mark_unreadable(other, GpuState::lost, "fell off the bus", {GpuMetric::power_watts});
    other.state_since_ns = kStartNs;
  }
  frame.gpus = {card, other};
  return frame;
}

}  // namespace gpuwhy
