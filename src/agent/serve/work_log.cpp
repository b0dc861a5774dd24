#include "agent/serve/work_log.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "base/files.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "ledger/shares.hpp"
#include "store/database.hpp"

namespace gpuwhy::agent {
namespace {

constexpr std::int64_t kWorkApplicationId = 0x47'57'54'50;  // "GWTP"
constexpr std::int64_t kWorkVersion = 1;
// Each rate is kept twice: in fine steps for a while, and in coarse ones for as long as the history.
constexpr std::int64_t kFineStepMs = 5000;
constexpr std::int64_t kFineAgeMs = 2 * 86'400'000LL;
constexpr std::int64_t kCoarseStepMs = 300'000;
constexpr std::size_t kMostUnwritten = 20'000;
constexpr std::int64_t kJitterMs = 500;  // Less than this between two samples' intervals is no gap.

std::string cards_as_text(const std::set<int>& gpus) {
  std::string text;
  for (const int gpu : gpus) text += strf("{},", gpu);
  return text;
}

void add_row(WorkLine& line, const Database::Row& row) {
  constexpr std::int64_t kLatestMs = 7'000'000'000'000;
  WorkLine::Step step{std::clamp<std::int64_t>(row.number(3), 0, kLatestMs),
                      std::clamp<std::int64_t>(row.number(4), 0, kLatestMs),
                      parse_double(row.bytes(5)).value_or(0)};
  if (!line.steps.empty() && step.start_ms - line.steps.back().end_ms < kJitterMs)
    step.start_ms = std::min(line.steps.back().end_ms, step.end_ms);
  line.steps.push_back(step);
  for (const std::string_view digits : split(row.bytes(6), ',')) {
    if (const auto index = parse_unsigned(digits)) line.gpus.insert(static_cast<int>(*index));
  }
}

}  // namespace

WorkLog::WorkLog(const std::string& data_dir) : path_(data_dir + "/throughput.sqlite") {}
WorkLog::~WorkLog() = default;

void WorkLog::keep_for(std::int64_t age_ns) {
  const std::scoped_lock lock(mutex_);
  age_ms_ = age_ns / kNsPerMs;
  noted_step_.reset();
}

void WorkLog::note_time(std::int64_t now_ns) {
  const std::int64_t now_ms = now_ns / kNsPerMs;
  const std::scoped_lock lock(mutex_);
  if (std::exchange(noted_step_, now_ms / kCoarseStepMs) != now_ms / kCoarseStepMs) ages_at_ms_ = now_ms;
}

bool WorkLog::needs_writing() const {
  const std::scoped_lock lock(mutex_);
  return !unwritten_.empty() || ages_at_ms_;
}

void WorkLog::add(const WorkLine& whose, double per_second, const Frame& frame) {
  const std::int64_t end_ms = frame.time_ns / kNsPerMs;
  const std::int64_t length_ms = frame.interval_ns / kNsPerMs;
  const std::scoped_lock lock(mutex_);
  if (length_ms <= 0 || unwritten_.size() >= kMostUnwritten) return;
  for (const std::int64_t step_ms : {kFineStepMs, kCoarseStepMs}) {
    const Key key{step_ms, (end_ms - 1) / step_ms, whose.server, whose.name, whose.unit};
    Done& done = unwritten_.try_emplace(key, Done{.first_ms = end_ms - length_ms}).first->second;
    done.last_ms = end_ms;
    done.measured_ms += length_ms;
    done.items += per_second * to_seconds(length_ms * kNsPerMs);
    done.gpus.insert(whose.gpus.begin(), whose.gpus.end());
  }
}

void WorkLog::add_jobs(const Frame& frame) {
  const auto reports = [](const Process& process) { return process.lineage.work_per_second.has_value(); };
  struct Found {
    std::set<int> gpus;
    std::map<std::uint32_t, double> rates;  // By tree: each of its processes carries the whole figure.
  };
  std::map<std::pair<std::string, std::string>, Found> jobs;
  for (const Gpu& gpu : frame.gpus) {
    if (std::ranges::none_of(gpu.processes, reports)) continue;
    for (const Share& share : share_out(gpu).shares) {
      for (const Process* process : share.processes) {
        if (!reports(*process) || jobs.size() > kMostWorkLines) continue;
        Found& job = jobs[{share.label, process->lineage.work_unit}];
        job.gpus.insert(gpu.index);
        job.rates.emplace(process->lineage.root_pid, *process->lineage.work_per_second);
      }
    }
  }
  for (const auto& [names, job] : jobs) {
    double per_second = 0;
    for (const auto& [root, rate] : job.rates) per_second += rate;
    add({.name = names.first, .unit = names.second, .gpus = job.gpus}, per_second, frame);
  }
}

void WorkLog::add_server(const std::string& name, const Throughput& rate, const Frame& frame) {
  if (rate.per_second) add({.server = true, .name = name, .unit = rate.unit}, *rate.per_second, frame);
}

Status WorkLog::open() {
  if (database_) return Ok{};
  if (!Descriptor(::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640)) && errno != EEXIST)
    return Error{strf("cannot create {}: {}", path_, error_text(errno))};
  auto opened = Database::open(path_, path_);
  if (!opened) return opened.error();
  Database& database = **opened;
  if (database.number("SELECT count(*) FROM sqlite_master") == 0) {
    database.run("BEGIN IMMEDIATE");
    database.run(
        "CREATE TABLE steps (step_ms INTEGER, number INTEGER, server INTEGER, name TEXT, unit TEXT, "
        "first_ms INTEGER, last_ms INTEGER, measured_ms INTEGER, items REAL, gpus TEXT, "
        "PRIMARY KEY (step_ms, number, server, name, unit)) WITHOUT ROWID");
    database.run(strf("PRAGMA application_id = {}", kWorkApplicationId).c_str());
    database.run(strf("PRAGMA user_version = {}", kWorkVersion).c_str());
    database.run("COMMIT");
  }
  const bool ours = database.number("PRAGMA application_id") == kWorkApplicationId &&
                    database.number("PRAGMA user_version") == kWorkVersion;
  if (Status read = database.finish("read"); !read) return read;
  if (!ours) return Error{strf("{} is another program's, or a later gpuwhy's; move it away", path_)};
  database.run("PRAGMA journal_mode = WAL");
  database.run("PRAGMA synchronous = NORMAL");
  database.run("PRAGMA cache_size = -256");
  if (Status written = database.finish("write"); !written) return written;
  database_ = std::move(*opened);
  return Ok{};
}

Status WorkLog::write() {
  const std::scoped_lock file_lock(file_mutex_);
  std::unique_lock lock(mutex_);
  const std::map<Key, Done> rows = std::exchange(unwritten_, {});
  const std::int64_t age_ms = age_ms_;
  const std::optional<std::int64_t> ages_at_ms = std::exchange(ages_at_ms_, std::nullopt);
  lock.unlock();
  if (rows.empty() && (!ages_at_ms || !path_exists(path_))) return Ok{};
  if (Status opened = open(); !opened) return opened;
  const std::int64_t now_ms = rows.empty() ? *ages_at_ms : rows.rbegin()->second.last_ms;
  const auto first_kept = [&](std::int64_t step_ms) {
    return (now_ms - (step_ms == kFineStepMs ? std::min(age_ms, kFineAgeMs) : age_ms)) / step_ms;
  };
  database_->run("BEGIN IMMEDIATE");
  for (const auto& [key, done] : rows) {
    const auto& [step_ms, number, server, name, unit] = key;
    if (number < first_kept(step_ms)) continue;
    database_->run(
        "INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
        "last_ms = max(last_ms, excluded.last_ms), measured_ms = measured_ms + excluded.measured_ms, "
        "items = items + excluded.items, gpus = excluded.gpus",
        {step_ms, number, std::int64_t{server ? 1 : 0}, name, unit, done.first_ms, done.last_ms,
         done.measured_ms, strf("{}", done.items), cards_as_text(done.gpus)});
  }
  for (const std::int64_t step_ms : {kFineStepMs, kCoarseStepMs})
    database_->run("DELETE FROM steps WHERE step_ms = ? AND number < ?", {step_ms, first_kept(step_ms)});
  database_->run("COMMIT");
  return database_->finish("write");
}

Result<WorkLines> WorkLog::read(const WorkQuestion& question) {
  const Status written = write();
  const std::int64_t wanted_ms = std::max<std::int64_t>(
      (std::min(question.until_ms, question.now_ms) - question.since_ms) / question.points, 1);
  const bool fine = wanted_ms <= kCoarseStepMs / 2 && question.since_ms >= question.now_ms - kFineAgeMs;
  const std::int64_t stored_ms = fine ? kFineStepMs : kCoarseStepMs;
  const std::int64_t joined = (wanted_ms + stored_ms - 1) / stored_ms;
  WorkLines work{.step_ms = joined * stored_ms};
  if (!written) work.warnings.push_back(written.error().message);

  const std::scoped_lock file_lock(file_mutex_);
  if (std::error_code unused; !std::filesystem::exists(path_, unused)) return work;
  if (Status opened = open(); !opened) return opened.error();
  // A sample stands in the step where it ends, and may be an hour long.
  constexpr std::int64_t kLongestSampleMs = 3'600'000;
  database_->run(
      "SELECT server, name, unit, min(first_ms), max(last_ms), 1000 * sum(items) / sum(measured_ms), "
      "group_concat(DISTINCT gpus) FROM steps WHERE step_ms = ?1 AND number BETWEEN ?2 / ?1 AND (?3 + ?4) / "
      "?1 "
      "AND last_ms > ?2 AND first_ms < ?3 AND (?5 = '' OR (name = ?5 AND NOT server)) "
      "GROUP BY server, name, unit, number / ?6 ORDER BY server, name, unit, number / ?6",
      {stored_ms, question.since_ms, question.until_ms, kLongestSampleMs, question.workload, joined},
      [&](const Database::Row& row) {
        WorkLine whose{row.number(0) != 0, std::string(row.bytes(1)), std::string(row.bytes(2))};
        const auto names = [](const WorkLine& line) { return std::tie(line.server, line.name, line.unit); };
        if (work.lines.empty() || names(work.lines.back()) != names(whose)) work.lines.push_back(whose);
        add_row(work.lines.back(), row);
      });
  if (Status read = database_->finish("read"); !read) return read.error();
  std::erase_if(work.lines, [&](const WorkLine& line) {
    return !line.server && !question.gpus.empty() &&
           std::ranges::none_of(line.gpus, [&](int gpu) { return question.gpus.contains(gpu); });
  });
  return work;
}

}  // namespace gpuwhy::agent
