#include "sampler/frame_finisher.hpp"

#include <algorithm>

#include "base/units.hpp"

namespace gpuwhy {
namespace {

// The card shares the host's memory, so its use is what its processes hold, never what the host uses.
void account_unified_memory(Gpu& gpu, const HostMetrics& host) {
  Reading used = gpu.processes_absent ? Reading(*gpu.processes_absent) : Reading(0.0);
  if (used && !gpu.processes.empty()) {
    used = Absence::unsupported;
    for (const Process& process : gpu.processes) {
      if (const Reading held = process.metrics[ProcessMetric::memory_bytes]) used = used.value_or(0) + *held;
    }
  }
  gpu.metrics.set(GpuMetric::memory_used_bytes, used);
  gpu.metrics.set(GpuMetric::memory_free_bytes, host[HostMetric::memory_available_bytes]);
  gpu.metrics.set(GpuMetric::memory_total_bytes, host[HostMetric::memory_total_bytes]);
}

void share_processes_with_instances(Gpu& gpu) {
  // A process that names no instance could be on any of them.
  const bool placed =
      std::ranges::all_of(gpu.processes, [](const Process& p) { return p.gpu_instance_id.has_value(); });
  for (Gpu& instance : gpu.instances) {
    instance.processes_absent = placed ? gpu.processes_absent : Absence::unsupported;
    for (const Process& process : gpu.processes) {
      if (process.gpu_instance_id == instance.gpu_instance_id &&
          (!process.compute_instance_id || process.compute_instance_id == instance.compute_instance_id)) {
        instance.processes.push_back(process);
      }
    }
  }
}

// On the hour, users who have left are forgotten and the others looked up again. One who is not found
// keeps the known name, since the directory may be down.
void renew_names(UserNames& names, const Frame& frame) {
  constexpr std::int64_t kHourNs = 3600 * kNsPerSecond;
  if (frame.time_ns % kHourNs >= frame.interval_ns) return;
  UserNames renewed;
  for (const Gpu& gpu : frame.gpus) {
    for (const Process& process : gpu.processes) {
      if (!process.uid) continue;
      const std::uint32_t uid = *process.uid;
      if (renewed.of(uid) == std::to_string(uid)) renewed.set(uid, names.of(uid));
    }
  }
  names = std::move(renewed);
}

}  // namespace

FrameFinisher::FrameFinisher(const SamplerOptions& options)
    : read_host_(options.host),
      read_jobs_(options.jobs),
      sort_processes_(!options.plan.verbatim_processes),
      host_(options.roots, system_clock()),
      jobs_(options.roots, system_clock(), options.jobs_every_ns) {}

void FrameFinisher::prime(const Host& host) {
  if (read_host_ && host.name.empty()) host_.prime();
}

void FrameFinisher::finish(Frame& frame) {
  if (frame.host.name.empty()) {
    frame.host.name = host_name();
    if (read_host_) frame.host.metrics = host_.read();
    if (read_jobs_) jobs_.describe(frame.gpus);
  }
  renew_names(users_, frame);
  for (Gpu& gpu : frame.gpus) {
    if (sort_processes_) std::ranges::stable_sort(gpu.processes, {}, &Process::pid);
    for (Process& process : gpu.processes) {
      if (process.uid) process.user = users_.of(*process.uid);
    }
    if (gpu.unified_memory && gpu.state == GpuState::ok) account_unified_memory(gpu, frame.host.metrics);
    share_processes_with_instances(gpu);
  }
}

}  // namespace gpuwhy
