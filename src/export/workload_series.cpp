#include "export/workload_series.hpp"

#include <algorithm>

#include "base/units.hpp"

namespace gpuwhy {
namespace {

Labels with_workload(Labels labels, const Share& share, bool with_instance) {
  static const Owner nobody;
  const Owner& owner = share.allocation != nullptr ? share.allocation->owner
                       : share.processes.empty()   ? nobody
                                                   : share.processes.front()->owner;
  std::string kind(name_of(share.kind));
  std::string label = share.label;
  if (share.kind == WorkloadKind::process) {
    label = label_of(owner);
    kind = !label.empty() ? "service" : share.user.empty() ? "unknown" : "user";
    if (kind == "user") label = "user:" + share.user;
  }
  if (kind == "unknown") label = kind;
  labels.add("kind", kind)
      .add_known("workload", label)
      .add_known("user", share.user)
      .add_known("account", share.allocation != nullptr ? share.allocation->account : "")
      .add_known("namespace", owner.pod_namespace)
      .add_known("pod", owner.pod_name)
      .add_known("container", owner.container_name)
      .add_known("slurm_job", owner.slurm_job);
  if (with_instance && share.device != nullptr && share.device->gpu_instance_id)
    labels.add("gpu_instance", std::to_string(*share.device->gpu_instance_id));
  return labels;
}

void add_to(Reading& sum, Reading part) {
  if (part) sum = sum.value_or(0) + *part;
}

// The counter is exact, but a reset or a gap makes its step meaningless.
Reading joules_in(double seconds, Reading watts, Reading before, Reading now) {
  const bool steps =
      before && now && *now >= *before && *now - *before <= info(GpuMetric::power_watts).high * seconds;
  return steps ? Reading(*now - *before) : watts.scaled(seconds);
}

}  // namespace

// Every rank of a job sees the job's one figure, so it is counted once and belongs to no card.
void WorkloadSeries::add_work(const Share& share) {
  for (const Process* process : share.processes) {
    const Lineage& lineage = process->lineage;
    if (!lineage.work_per_second || !counted_trees_.insert(lineage.root_pid).second) continue;
    Labels labels = with_workload({}, share, false).add_known("unit", lineage.work_unit);
    Work& work = work_[labels.text()];
    work.labels = std::move(labels);
    work.per_second += *lineage.work_per_second;
  }
}

void WorkloadSeries::add_card(const Gpu& gpu, double seconds, Card& card) {
  CardShares split = share_out(gpu, card.scheduled);
  card.unallocated = split.unallocated;
  card.unobserved = split.unobserved;
  card.watts = gpu.metrics[GpuMetric::power_watts];
  const Reading counter = gpu.metrics[GpuMetric::energy_joules_total];
  const Reading joules = joules_in(seconds, card.watts, std::exchange(card.energy_counter, counter), counter);

  for (auto& [key, row] : card.rows) row.present = false;
  if (split.shares.size() > kMostPerCard)
    std::ranges::stable_sort(split.shares, std::greater(), &Share::allocated);
  std::size_t present = 0;
  for (const Share& share : split.shares) {
    add_work(share);
    Labels labels = with_workload(card.labels, share, true);
    const auto known = card.rows.find(labels.text());
    if (present >= kMostPerCard && (known == card.rows.end() || !known->second.present))
      labels = Labels(card.labels).add("kind", "other").add("workload", "other");
    Row& row = card.rows[labels.text()];
    if (!std::exchange(row.present, true)) {
      ++present;
      row.now = {};
      row.labels = std::move(labels);
    }
    row.now.allocated += share.allocated;
    add_to(row.now.busy, share.busy);
    add_to(row.now.effective, share.effective);
    add_to(row.now.memory_bytes, share.memory_bytes);
    for (const Process* process : share.processes) {
      add_to(row.now.in_use_bytes, process->metrics[ProcessMetric::framework_allocated_bytes]);
      add_to(row.now.reserved_bytes, process->metrics[ProcessMetric::framework_reserved_bytes]);
      add_to(row.now.fragmented_bytes, process->metrics[ProcessMetric::framework_fragmented_bytes]);
    }
    if (!gpu.processes_absent) add_to(row.now.processes, static_cast<double>(share.processes.size()));
    row.seconds += share.allocated * seconds;
    add_to(row.joules, joules.scaled(share.allocated));
  }
  std::erase_if(card.rows, [](const auto& entry) { return !entry.second.present; });
}

void WorkloadSeries::add(const Frame& frame) {
  work_.clear();
  counted_trees_.clear();
  for (auto& [key, card] : cards_) card.present = false;
  for (const Gpu& gpu : frame.gpus) {
    const auto [entry, is_new] = cards_.try_emplace({gpu.index, gpu.uuid});
    if (is_new) entry->second.labels = card_labels(gpu);
    entry->second.present = true;
    add_card(gpu, to_seconds(frame.interval_ns), entry->second);
  }
  std::erase_if(cards_, [](const auto& entry) { return !entry.second.present; });
}

void WorkloadSeries::write(SeriesWriter& out) const {
  const auto family = [&](std::string_view name, std::string_view help,
                          Reading (*value)(const Card&, const Row&)) {
    out.family(name, name.ends_with("_total") ? MetricKind::counter : MetricKind::gauge, help);
    for (const auto& [index, card] : cards_) {
      for (const auto& [key, row] : card.rows) out.sample(row.labels, value(card, row));
    }
  };
  family("gpuwhy_workload_allocated_ratio",
         "The workload's share of the card. With the unallocated and unobserved shares these add up to 1.",
         [](const Card&, const Row& row) { return Reading(row.now.allocated); });
  family("gpuwhy_workload_busy_ratio", "Its share, weighted by utilization.",
         [](const Card&, const Row& row) { return row.now.busy; });
  family("gpuwhy_workload_effective_ratio", "Its share, weighted by SM activity.",
         [](const Card&, const Row& row) { return row.now.effective; });
  family("gpuwhy_workload_memory_bytes", "Memory that its processes hold on the card.",
         [](const Card&, const Row& row) { return row.now.memory_bytes; });
  family("gpuwhy_workload_framework_allocated_bytes",
         "Memory that tensors really use, in those of its processes that call gpuwhy.step().",
         [](const Card&, const Row& row) { return row.now.in_use_bytes; });
  family("gpuwhy_workload_framework_reserved_bytes", "Memory that those processes' allocators have taken.",
         [](const Card&, const Row& row) { return row.now.reserved_bytes; });
  family("gpuwhy_workload_framework_fragmented_bytes",
         "Memory that is free in those allocators, but in fragments.",
         [](const Card&, const Row& row) { return row.now.fragmented_bytes; });
  family("gpuwhy_workload_processes", "Its processes on the card. 0 is a reservation that is not used.",
         [](const Card&, const Row& row) { return row.now.processes; });
  family("gpuwhy_workload_power_watts", "Its share of the card's power.",
         [](const Card& card, const Row& row) { return card.watts.scaled(row.now.allocated); });
  family("gpuwhy_workload_allocated_seconds_total",
         "Its share of the card's time, since this agent first saw it.",
         [](const Card&, const Row& row) { return Reading(row.seconds); });
  family("gpuwhy_workload_energy_joules_total",
         "Its share of the card's energy, since this agent first saw it.",
         [](const Card&, const Row& row) { return row.joules; });
  out.family("gpuwhy_workload_throughput_per_second", MetricKind::gauge,
             "The work that its jobs under 'gpuwhy run' get done, over all their cards.");
  for (const auto& [key, work] : work_) out.sample(work.labels, work.per_second);
  out.family("gpuwhy_gpu_unallocated_ratio", MetricKind::gauge, "The share of the card that nobody holds.");
  for (const auto& [index, card] : cards_) out.sample(card.labels, card.unallocated);
  out.family("gpuwhy_gpu_unobserved_ratio", MetricKind::gauge,
             "The share of which it is not known whether anybody holds it.");
  for (const auto& [index, card] : cards_) out.sample(card.labels, card.unobserved);
}

}  // namespace gpuwhy
