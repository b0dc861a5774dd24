#include "ledger/books/keeper.hpp"

#include <csignal>

#include "base/clock.hpp"
#include "base/units.hpp"
#include "ledger/books/reader.hpp"

namespace gpuwhy::ledger {
namespace {

constexpr std::int64_t kMostUnwrittenNs =
    4500 * kNsPerMs;  // A crash may cost 5 s, and a write takes time too.
constexpr std::size_t kMostWaitingEntries = 10'000;
constexpr std::chrono::seconds kFlushPatience{3};

// Written at once, a job's first moment would go to its user for want of its account or labels.
bool awaits_scheduler(const Frame& frame) {
  return std::ranges::any_of(frame.gpus, [](const Gpu& card) {
    return !card.allocations_known && std::ranges::any_of(card.processes, [](const Process& process) {
      return !process.owner.slurm_job.empty() || !process.owner.pod_uid.empty();
    });
  });
}

}  // namespace

Keeper::Keeper(Options options, Settings settings)
    : options_(std::move(options)), new_settings_(std::move(settings)) {
  static_cast<void>(open());  // So that the first frame counts. The thread tries again, and reports.
  thread_ = std::thread(&Keeper::run, this);
}

Keeper::~Keeper() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
    ++rounds_asked_;
  }
  changed_.notify_all();
  thread_.join();
}

void Keeper::add(const Frame& frame, std::span<const Diagnosis> diagnoses) {
  const std::scoped_lock lock(mutex_);
  // What is not metered shows as unobserved.
  if (meter_ && (!trouble_ || meter_->entries() < kMostWaitingEntries)) meter_->add(frame, diagnoses);
  const std::int64_t covered_ns = frame.interval_ns > 0 ? frame.interval_ns : options_.interval_ns;
  added_ns_ += covered_ns;
  unwritten_ns_ += covered_ns;
  const bool first_cards =
      !frame.gpus.empty() && !awaits_scheduler(frame) && !std::exchange(has_seen_cards_, true);
  if (!first_cards && unwritten_ns_ + options_.interval_ns <= kMostUnwrittenNs) return;
  unwritten_ns_ = 0;
  ++rounds_asked_;
  changed_.notify_all();
}

void Keeper::set_settings(Settings settings) {
  const std::scoped_lock lock(mutex_);
  new_settings_ = std::move(settings);
  ++rounds_asked_;
  changed_.notify_all();
}

void Keeper::flush() {
  std::unique_lock lock(mutex_);
  const std::uint64_t round = meter_ && !meter_->empty() ? ++rounds_asked_ : rounds_asked_;
  changed_.notify_all();
  changed_.wait_for(lock, kFlushPatience, [&] { return rounds_done_ >= round; });
}

std::shared_ptr<const UsageSeries> Keeper::series() const {
  const std::scoped_lock lock(mutex_);
  return series_;
}

std::optional<std::string> Keeper::trouble() const {
  const std::scoped_lock lock(mutex_);
  return trouble_;
}

void Keeper::run() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  std::unique_lock lock(mutex_);
  for (bool last = false; !last;) {
    changed_.wait(lock, [&] { return rounds_done_ < rounds_asked_; });
    const std::uint64_t round = rounds_asked_;
    const bool was_troubled = trouble_.has_value();
    last = stopping_;
    if (auto settings = std::exchange(new_settings_, std::nullopt)) {
      settings_ = std::move(*settings);
      prices_.reset();
      budgets_.reset();
      groups_.expire();
    }
    lock.unlock();
    const Status written = write_round();
    if (!written && !was_troubled) options_.log(written.error().message);
    if (written && was_troubled) options_.log("the ledger is written again");
    lock.lock();
    trouble_ = written ? std::nullopt : std::optional(written.error().message);
    rounds_done_ = round;
    changed_.notify_all();
  }
}

Status Keeper::open() {
  auto writer = LedgerWriter::open(options_.path);
  if (!writer) return writer.error();
  auto cards = (*writer)->cards();
  if (!cards) return cards.error();
  writer_ = std::move(*writer);
  cards_ = std::move(*cards);
  const std::scoped_lock lock(mutex_);
  meter_.emplace(cards_, options_.boot_id, options_.interval_ns);
  return Ok{};
}

Status Keeper::write_pending() {
  if (!pending_) return Ok{};
  const auto groups_of = [this](const std::string& user) { return groups_.of(user, added_ns_); };
  std::vector<Payer> payers;
  payers.reserve(pending_->workloads.size());
  for (const WorkloadFacts& facts : pending_->workloads)
    payers.push_back(payer_of(facts, settings_, groups_of));
  if (Status written = writer_->write(*pending_, payers); !written) return written;

  for (std::size_t i = 0; budgets_ && i < budgets_->size(); ++i) {
    BudgetUse& use = (*budgets_)[i];
    const std::string project = plain_name(use.budget.project);
    for (const Span& span : pending_->spans) {
      for (const Entry& entry : span.entries) {
        if (entry.workload >= kFirstWorkload && payers[entry.workload - kFirstWorkload].project == project &&
            span.start_ms >= use.start_ms)
          use.used_gpu_seconds += entry.tally[Sum::allocated];
      }
    }
  }
  cards_ = std::move(pending_->cards);
  pending_.reset();
  return Ok{};
}

Status Keeper::publish() {
  const std::int64_t now_ms = system_clock().wall_ns() / kNsPerMs;
  const auto is_current = [&](const BudgetUse& use) { return use.start_ms <= now_ms && now_ms < use.end_ms; };
  if (!budgets_ || !std::ranges::all_of(*budgets_, is_current)) {
    auto budgets = settings_.terms.budgets.empty() ? std::vector<BudgetUse>()
                                                   : read_budgets(options_.path, settings_.terms, now_ms);
    if (!budgets) return budgets.error();
    budgets_ = std::move(*budgets);
  }
  const auto counters = writer_->counters(now_ms);
  if (!counters) return counters.error();
  auto series = std::make_shared<const UsageSeries>(*counters, cards_, prices_->at(now_ms), *budgets_);
  const std::scoped_lock lock(mutex_);
  series_ = std::move(series);
  return Ok{};
}

Status Keeper::write_round() {
  if (Status opened = writer_ ? Ok{} : open(); !opened) return opened;
  if (!prices_) {
    auto written = writer_->write_terms(settings_.terms, system_clock().wall_ns() / kNsPerMs);
    if (!written) return written.error();
    prices_ = std::move(*written);
  }
  if (Status written = write_pending(); !written) return written;
  {
    const std::scoped_lock lock(mutex_);
    if (!meter_->empty()) pending_ = meter_->take();
  }
  if (Status written = write_pending(); !written) return written;
  return publish();
}

}  // namespace gpuwhy::ledger
