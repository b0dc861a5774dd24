#include "ledger/shares.hpp"

#include <algorithm>
#include <utility>

#include "base/format.hpp"
#include "base/text.hpp"
#include "diagnosis/signals.hpp"

namespace gpuwhy {
namespace {

constexpr double kRoundingError = 1e-9;

Share share_named_by(const Owner& owner) {
  if (!owner.slurm_job.empty()) return {WorkloadKind::slurm_job, label_of(owner), label_of(owner)};
  // The kubelet names a pod before its UID is known, so the name is what stays the same.
  if (!owner.pod_name.empty()) return {WorkloadKind::pod, label_of(owner), label_of(owner)};
  if (!owner.pod_uid.empty()) return {WorkloadKind::pod, group_key_of(owner), label_of(owner)};
  if (!owner.container_id.empty()) return {WorkloadKind::container, group_key_of(owner), label_of(owner)};
  return {WorkloadKind::process};
}

Share share_named_by(const Process& process) {
  Share share = share_named_by(process.owner);
  if (share.kind != WorkloadKind::process) return share;
  const Lineage& lineage = process.lineage;
  const bool in_tree = lineage.root_pid != 0;
  const std::uint32_t pid = in_tree ? lineage.root_pid : process.pid;
  const std::string& name = in_tree ? lineage.root_name : process.name;
  const std::string unit = label_of(process.owner);
  share.key =
      strf("process:{}@{}", pid, in_tree ? lineage.root_start_ticks : process.start_ticks.value_or(0));
  share.label = strf("{}:{}", !unit.empty() ? unit : !name.empty() ? name : "process", pid);
  return share;
}

Share& find_or_add(std::vector<Share>& shares, Share share) {
  const auto known = std::ranges::find(shares, share.key, &Share::key);
  return known != shares.end() ? *known : shares.emplace_back(std::move(share));
}

// For a process whose cgroup does not tell: it is hidden from us, or Slurm follows jobs without cgroups.
bool may_run_under(const Process& process, const Allocation& allocation) {
  const Owner& owner = process.owner;
  if (process.visibility != Visibility::visible) return true;
  if (allocation.owner.slurm_job.empty())
    return !owner.pod_uid.empty() && owner.pod_name.empty() && allocation.owner.pod_uid.empty();
  return !parse_unsigned(owner.slurm_job) && owner.pod_uid.empty() && process.user == allocation.user;
}

// False for a process that could belong to any of several reservations.
bool place(const Process& process, const Gpu& device, std::vector<Share>& shares) {
  const auto& all = device.allocations;
  const auto named =
      std::ranges::find_if(all, [&](const Allocation& a) { return runs_under(process.owner, a); });
  Share share = named != all.end() ? share_named_by(named->owner) : share_named_by(process);
  if (named == all.end()) {
    std::string candidate;
    for (const Allocation& allocation : all) {
      if (!may_run_under(process, allocation)) continue;
      share = share_named_by(allocation.owner);
      if (!candidate.empty() && candidate != share.key) return false;
      candidate = share.key;
    }
  }
  Share& placed = find_or_add(shares, std::move(share));
  placed.processes.push_back(&process);
  if (placed.user.empty()) placed.user = process.user;
  return true;
}

double measured_use(const Share& share) {
  using enum ProcessMetric;
  double use = 0;
  for (const Process* process : share.processes) {
    const ProcessMetrics& own = process->metrics;
    use += larger(own[sm_ratio], larger(own[encoder_ratio], own[decoder_ratio])).value_or(0);
  }
  return use;
}

Reading memory_of(const Share& share, const Gpu& device, bool alone, bool all_placed) {
  Reading bytes;
  for (const Process* process : share.processes) {
    const Reading held = process->metrics[ProcessMetric::memory_bytes];
    bytes = held ? Reading(bytes.value_or(0) + *held) : bytes.or_else(held);
  }
  if (bytes) return bytes;
  if (alone) return device.metrics[GpuMetric::memory_used_bytes].or_else(bytes);
  if (!share.processes.empty()) return bytes;
  if (device.processes_absent) return *device.processes_absent;
  return all_placed ? Reading(0.0) : Reading(Absence::unsupported);
}

Reading sum_of(Reading a, Reading b) { return a && b ? Reading(*a + *b) : a ? b : a; }

// `device` is a whole card or an instance, and `size` its part of the card.
void share_device(const Gpu& device, double size, CardShares& out) {
  using enum GpuMetric;
  std::vector<Share> shares;
  for (const Allocation& allocation : device.allocations) {
    Share& share = find_or_add(shares, share_named_by(allocation.owner));
    share.allocation = &allocation;
    share.user = allocation.user;
  }
  bool all_placed = true;
  for (const Process* holder : holders_of(device)) all_placed = place(*holder, device, shares) && all_placed;

  const GpuMetrics& metrics = device.metrics;
  if (shares.empty()) {
    const bool blind = device.processes_absent.has_value();
    if (!holds_memory({.gpu = &device, .mean = &metrics}) && !(blind && is_working(metrics))) {
      (blind && !metrics[memory_used_bytes] && !device.allocations_known ? out.unobserved
                                                                         : out.unallocated) += size;
      return;
    }
    shares.push_back({WorkloadKind::unknown, "unknown", "unknown"});
  }

  double all_use = 0;
  for (const Share& share : shares) all_use += all_placed ? measured_use(share) : 0;
  for (Share& share : shares) {
    share.device = &device;
    share.allocated =
        size * (all_use > 0 ? measured_use(share) / all_use : 1 / static_cast<double>(shares.size()));
    share.busy = metrics[utilization_ratio].or_else(metrics[engine_active_ratio]).scaled(share.allocated);
    share.effective = metrics[sm_active_ratio].scaled(share.allocated);
    share.memory_bytes = memory_of(share, device, shares.size() == 1, all_placed);
    share.holdings = {{&device, share.allocated, share.allocation != nullptr, share.busy, share.effective}};
  }
  for (Share& share : shares) {
    const auto known = std::ranges::find(out.shares, share.key, &Share::key);
    if (known == out.shares.end()) {
      out.shares.push_back(std::move(share));
      continue;
    }
    known->processes.insert(known->processes.end(), share.processes.begin(), share.processes.end());
    if (known->allocation == nullptr) known->allocation = share.allocation;
    known->holdings.push_back(share.holdings.front());
    known->allocated += share.allocated;
    known->busy = sum_of(known->busy, share.busy);
    known->effective = sum_of(known->effective, share.effective);
    known->memory_bytes = sum_of(known->memory_bytes, share.memory_bytes);
  }
}

double slices_in_card(std::string_view name) {
  if (name.find("RTX PRO 5000") != std::string_view::npos ||
      name.find("RTX PRO 4500") != std::string_view::npos)
    return 2;
  return name.find("A30") != std::string_view::npos || name.find("RTX PRO") != std::string_view::npos ? 4 : 7;
}

// The profile ends an instance's name: "3g.40gb" has three slices, and "1c.3g.40gb" one of such three.
double size_of(const Gpu& instance, const Gpu& card) {
  const std::string_view profile = std::string_view(instance.name).substr(instance.name.rfind(' ') + 1);
  const std::size_t end = profile.find_first_of("cg");
  if (const auto slices =
          end == std::string_view::npos ? std::nullopt : parse_unsigned(profile.substr(0, end)))
    return static_cast<double>(*slices) / slices_in_card(card.name);
  constexpr auto kTotal = GpuMetric::memory_total_bytes;
  return instance.metrics[kTotal]
      .over(card.metrics[kTotal])
      .value_or(1 / static_cast<double>(card.instances.size()));
}

}  // namespace

std::string_view name_of(WorkloadKind kind) {
  constexpr std::string_view kNames[] = {"slurm_job", "pod", "container", "process", "unknown"};
  return kNames[static_cast<std::size_t>(kind)];
}

CardShares share_out(const Gpu& card) {
  if (card.state != GpuState::ok) return {.unobserved = 1};
  CardShares out;
  if (card.instances.empty()) {
    share_device(card, 1, out);
    return out;
  }
  double carved = 0;
  for (const Gpu& instance : card.instances) carved += size_of(instance, card);
  for (const Gpu& instance : card.instances)
    share_device(instance, size_of(instance, card) / std::max(carved, 1.0), out);
  if (carved < 1 - kRoundingError) out.unallocated += 1 - carved;
  return out;
}

CardShares share_out(const Gpu& card, bool& scheduled) {
  CardShares shares = share_out(card);
  scheduled = scheduled || card.allocations_known;
  if (scheduled && !card.allocations_known) shares.unobserved += std::exchange(shares.unallocated, 0);
  return shares;
}

}  // namespace gpuwhy
