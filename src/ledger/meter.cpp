#include "ledger/meter.hpp"

#include <cstdlib>

#include "base/format.hpp"
#include "base/units.hpp"
#include "diagnosis/signals.hpp"
#include "ledger/energy.hpp"
#include "ledger/runs.hpp"
#include "model/slurm_labels.hpp"

namespace gpuwhy::ledger {
namespace {

constexpr std::int64_t kClockSetAfterMs =
    946'684'800'000;  // Before the year 2000 the clock has not been set.
constexpr std::int64_t kClockJitterMs = 250;
constexpr std::int64_t kLateFrameMs = 3000;  // A hung card delays the frame of all by 2 s.
constexpr std::int64_t kRememberedMs = 60'000;

std::string identity_of(const Gpu& gpu) {
  if (!gpu.uuid.empty() || gpu.state != GpuState::ok) return gpu.uuid;
  return gpu.pci_bus_id.empty() ? strf("index-{}", gpu.index) : gpu.pci_bus_id;
}

void keep_known(std::string& kept, const std::string& seen) {
  if (!seen.empty()) kept = seen;
}

std::string slurm_label(const Share& share, std::string_view name) {
  if (share.kind != WorkloadKind::slurm_job || share.allocation == nullptr) return {};
  const auto label = std::ranges::find(share.allocation->labels, name, &WorkloadLabel::name);
  return label != share.allocation->labels.end() ? label->value : "";
}

// A pod's UID is taken from its processes alone: the API server's may still be that of the pod before.
std::string mark_of(const Share& share) {
  if (share.kind != WorkloadKind::pod) return slurm_label(share, kSlurmSubmittedLabel);
  return share.processes.empty() ? "" : share.processes.front()->owner.pod_uid;
}

// What was learned once stays: a job keeps its project after its last process has left the card.
void learn(WorkloadFacts& facts, const Share& share) {
  facts.kind = share.kind;
  facts.label = share.label;
  keep_known(facts.user, share.user);
  for (std::size_t i = share.processes.size(); i-- > 0;) {  // So that the first one has the last word.
    keep_known(facts.claimed_project, share.processes[i]->lineage.project);
    keep_known(facts.work_unit, share.processes[i]->lineage.work_unit);
    keep_known(facts.pod_namespace, share.processes[i]->owner.pod_namespace);
  }
  if (share.allocation == nullptr) return;
  keep_known(facts.alias, slurm_label(share, kSlurmAliasLabel));
  keep_known(facts.slurm_account, share.allocation->account);
  keep_known(facts.pod_namespace, share.allocation->owner.pod_namespace);
  if (!share.allocation->labels.empty()) facts.labels = share.allocation->labels;
}

VerdictKind verdict_for(const Holding& holding, const Gpu& card, const Diagnosis* diagnosis) {
  if (diagnosis == nullptr) return VerdictKind::unknown;
  if (holding.device == &card) return diagnosis->verdict.kind;
  const auto instance = static_cast<std::size_t>(holding.device - card.instances.data());
  return instance < diagnosis->instances.size() ? diagnosis->instances[instance].verdict.kind
                                                : VerdictKind::unknown;
}

void add_measured(Tally& tally, Sum sum, Sum measured, Reading value, double time) {
  if (!value) return;
  tally[sum] += *value;
  tally[measured] += time;
}

void add_holding(Tally& tally, const Holding& holding, double seconds) {
  using enum Sum;
  const Gpu& device = *holding.device;
  const double held = holding.allocated * seconds;
  tally[allocated] += held;
  add_measured(tally, busy, busy_measured, holding.busy.scaled(seconds), held);
  add_measured(tally, effective, effective_measured, holding.effective.scaled(seconds), held);
  if (is_working(device.metrics)) return;
  const bool unused = holding.reserved && !device.processes_absent &&
                      !holds_memory({.gpu = &device, .mean = &device.metrics});
  if (unused) tally[untouched] += held;
  if (unused || holding.busy) tally[idle] += held;
}

}  // namespace

Meter::Meter(const std::vector<CardRecord>& cards, std::string boot_id, std::int64_t interval_ns)
    : boot_id_(std::move(boot_id)), interval_ms_(std::max<std::int64_t>(1, interval_ns / kNsPerMs)) {
  for (const CardRecord& record : cards) cards_.push_back({record});
}

std::uint32_t Meter::card_number(const Gpu& gpu, const Frame& frame) {
  const std::string uuid = identity_of(gpu);
  auto card = std::ranges::find_if(cards_, [&](const Card& known) { return known.record.uuid == uuid; });
  if (card == cards_.end()) {
    const std::int64_t start_ms =
        now_ms_ - std::clamp<std::int64_t>(frame.interval_ns / kNsPerMs, 1, interval_ms_);
    card = cards_.insert(
        card, {{.uuid = uuid, .first_ms = start_ms, .last_ms = start_ms, .booked_to_ms = start_ms}});
  }
  card->record.index = gpu.index;
  keep_known(card->record.model, gpu.name);
  keep_known(card->record.node, frame.host.name);
  return static_cast<std::uint32_t>(card - cards_.begin());
}

// The steady clock says how long a frame stands for, and the wall clock where that time goes. They disagree
// after a suspend or a step of the wall clock.
Meter::Stretch Meter::stretch_for(const Card& card, const Frame& frame) const {
  const std::int64_t elapsed_ms = frame.interval_ns / kNsPerMs;
  const bool unbroken = card.watched && elapsed_ms <= 2 * interval_ms_ + kLateFrameMs;
  const std::int64_t start_ms = now_ms_ - (unbroken ? elapsed_ms : std::min(elapsed_ms, interval_ms_));
  const std::int64_t booked_ms = card.record.booked_to_ms;
  if (unbroken && std::abs(start_ms - booked_ms) <= kClockJitterMs) return {booked_ms, now_ms_};
  // After a quick restart the first frame can reach back into what is booked.
  if (!unbroken && start_ms <= booked_ms && booked_ms <= now_ms_ + kClockJitterMs)
    return {booked_ms, now_ms_};
  return {start_ms, now_ms_, !unbroken || start_ms > booked_ms};
}

Reading Meter::book_energy(std::uint32_t number, const Gpu& gpu, const Stretch& stretch) {
  Card& card = cards_[number];
  CardRecord& record = card.record;
  if (stretch.after_gap) {
    if (record.booked_to_ms < stretch.start_ms && record.present)
      batch_.gaps.push_back({number, record.booked_to_ms, stretch.start_ms});
    const std::int64_t since_ms = card.unmetered_ms ? card.unmetered_ms->first : record.booked_to_ms;
    card.unmetered_ms = {std::min(since_ms, stretch.start_ms - 1), stretch.start_ms};
  }
  const bool rebooted = !record.boot_id.empty() && record.boot_id != boot_id_;
  record.boot_id = boot_id_;
  const EnergyUse use =
      take_energy(record.energy, gpu.metrics,
                  {stretch.start_ms, stretch.end_ms, card.unmetered_ms.has_value(), rebooted});
  if (use.gap_joules) {
    batch_.gaps.push_back({number, card.unmetered_ms->first, card.unmetered_ms->second, use.gap_joules});
    record.first_ms = std::min(record.first_ms, card.unmetered_ms->first);
  }
  if (gpu.metrics[GpuMetric::energy_joules_total]) card.unmetered_ms.reset();
  return use.watched_joules;
}

Meter::Workload& Meter::workload_for(const Share& share, const Card& card) {
  // A process's start time counts from the boot.
  const std::string key =
      share.kind == WorkloadKind::process ? share.key + '@' + boot_id_.substr(0, 8) : share.key;
  Name& name = names_[key];
  const bool arrived =
      has_runs(share.kind) && card.reservations_known_in == frames_ - 1 && name.seen_in < frames_ - 1;
  name.seen_in = frames_;
  const std::string mark = mark_of(share);
  Workload* workload = find_run(name.runs, mark, arrived);
  if (workload == nullptr)
    workload = &name.runs.emplace_back(Workload{.facts = {.key = key, .arrived = arrived}});
  keep_known(workload->mark, mark);
  return *workload;
}

Entry Meter::entry_for(const Share& share, const Card& card, const Stretch& stretch) {
  using enum Sum;
  Workload& workload = workload_for(share, card);
  WorkloadFacts& facts = workload.facts;
  if (!workload.number) {
    workload.number = kFirstWorkload + numbered_++;
    facts.first_ms = facts.last_ms = stretch.start_ms;
  }
  facts.first_ms = std::min(facts.first_ms, stretch.start_ms);
  facts.last_ms = std::max(facts.last_ms, stretch.end_ms);
  learn(facts, share);

  const double seconds = seconds_of(stretch.end_ms - stretch.start_ms);
  Entry entry{*workload.number};
  Tally& tally = entry.tally;
  for (const Holding& holding : share.holdings) add_holding(tally, holding, seconds);
  add_measured(tally, memory_byte_seconds, memory_measured_seconds, share.memory_bytes.scaled(seconds),
               seconds);
  tally[peak_memory_bytes] = share.memory_bytes.value_or(0);
  for (const Process* process : share.processes) {
    if (!process->lineage.work_per_second || workload.work_booked_in == frames_) continue;
    workload.work_booked_in = frames_;
    add_measured(tally, work_items, work_measured_seconds, process->lineage.work_per_second.scaled(seconds),
                 seconds);
  }
  return entry;
}

void Meter::book(std::uint32_t number, const Gpu& gpu, const Diagnosis* diagnosis, const Stretch& stretch) {
  using enum Sum;
  const double seconds = seconds_of(stretch.end_ms - stretch.start_ms);
  const CardShares shares = share_out(gpu, cards_[number].scheduled);
  std::vector<Entry> entries;
  for (const Share& share : shares.shares) {
    Tally& tally = entries.emplace_back(entry_for(share, cards_[number], stretch)).tally;
    for (const Holding& holding : share.holdings)
      tally[verdict_for(holding, gpu, diagnosis)] += holding.allocated * seconds;
  }
  if (gpu.allocations_known) cards_[number].reservations_known_in = frames_;
  if (shares.unallocated > 0)
    entries.emplace_back(Entry{kUnallocated}).tally[allocated] = shares.unallocated * seconds;
  if (shares.unobserved > 0)
    entries.emplace_back(Entry{kUnobserved}).tally[allocated] = shares.unobserved * seconds;

  // Only the whole card's counter is read: a MIG instance repeats its parent's.
  const Reading watts = book_energy(number, gpu, stretch).over(seconds);
  for (Entry& entry : entries) {
    Tally& tally = entry.tally;
    add_measured(tally, energy_joules, energy_measured, watts.scaled(tally[allocated]), tally[allocated]);
    tally[idle_energy_joules] = watts.scaled(tally[idle]).value_or(0);
  }
  for (std::int64_t start_ms = stretch.start_ms; start_ms < stretch.end_ms;) {
    const std::int64_t end_ms = std::min(stretch.end_ms, (start_ms / kSlotMs + 1) * kSlotMs);
    Span span{number, start_ms, end_ms};
    for (const Entry& entry : entries)
      span.entries.emplace_back(Entry{entry.workload})
          .tally.add(entry.tally, seconds_of(end_ms - start_ms) / seconds);
    append_span(batch_.spans, std::move(span));
    start_ms = end_ms;
  }
  CardRecord& record = cards_[number].record;
  record.booked_to_ms = stretch.end_ms;
  record.first_ms = std::min(record.first_ms, stretch.start_ms);
  record.last_ms = std::max(record.last_ms, stretch.end_ms);
}

void Meter::add(const Frame& frame, std::span<const Diagnosis> diagnoses) {
  ++frames_;
  now_ms_ = frame.time_ns / kNsPerMs;
  enum class Seen : std::uint8_t { no, unreadable, watched };
  std::map<std::uint32_t, Seen> seen;
  bool all_named = !frame.gpus.empty() && now_ms_ >= kClockSetAfterMs;
  for (std::size_t i = 0; i < frame.gpus.size() && now_ms_ >= kClockSetAfterMs; ++i) {
    const Gpu& gpu = frame.gpus[i];
    if (identity_of(gpu).empty()) {
      all_named = false;
      continue;
    }
    const std::uint32_t number = card_number(gpu, frame);
    if (!seen.emplace(number, gpu.state == GpuState::ok ? Seen::watched : Seen::unreadable).second) continue;
    batch_.simulated = frame.simulated;
    const Stretch stretch = stretch_for(cards_[number], frame);
    if (gpu.state == GpuState::ok && stretch.start_ms < stretch.end_ms)
      book(number, gpu, i < diagnoses.size() ? &diagnoses[i] : nullptr, stretch);
  }
  for (std::uint32_t number = 0; number < cards_.size(); ++number) {
    Card& card = cards_[number];
    card.watched = seen[number] == Seen::watched;
    if (all_named || seen[number] != Seen::no) card.record.present = seen[number] != Seen::no;
  }
}

std::size_t Meter::entries() const {
  std::size_t count = batch_.gaps.size();
  for (const Span& span : batch_.spans) count += span.entries.size();
  return count;
}

Batch Meter::take() {
  Batch batch = std::exchange(batch_, {});
  for (const Card& card : cards_) batch.cards.push_back(card.record);
  batch.workloads.resize(std::exchange(numbered_, 0));
  for (auto& [key, name] : names_) {
    for (Workload& workload : name.runs) {
      const auto number = std::exchange(workload.number, std::nullopt);
      if (!number) continue;
      workload.facts.mark = workload.mark;
      batch.workloads[*number - kFirstWorkload] = workload.facts;
      workload.facts.arrived = false;
    }
    std::erase_if(name.runs,
                  [&](const Workload& run) { return std::abs(now_ms_ - run.facts.last_ms) > kRememberedMs; });
  }
  std::erase_if(names_, [](const auto& entry) { return entry.second.runs.empty(); });
  return batch;
}

}  // namespace gpuwhy::ledger
