// An agent's books, with a clock that the test moves.
#pragma once

#include <gtest/gtest.h>

#include <cmath>

#include "base/units.hpp"
#include "ledger/books/reader.hpp"
#include "ledger/books/writer.hpp"
#include "ledger/meter.hpp"
#include "ledger/show/request.hpp"
#include "support/temp_folder.hpp"

namespace gpuwhy::ledger {

constexpr std::int64_t kNoonMs = 1'769'860'800'000;  // 2026-01-31 12:00 UTC.

inline Gpu card_at(int index, double utilization, double watts) {
  Gpu gpu{.index = index,
          .uuid = "GPU-" + std::to_string(index),
          .name = "NVIDIA H100 80GB HBM3",
          .processes_absent = std::nullopt};
  gpu.metrics.set(GpuMetric::utilization_ratio, utilization);
  gpu.metrics.set(GpuMetric::power_watts, watts);
  gpu.metrics.set(GpuMetric::power_limit_watts, 700.0);
  gpu.metrics.set(GpuMetric::memory_used_bytes, 0.0);
  return gpu;
}

inline Process process_of(const std::string& user, std::uint32_t pid, Reading sm_ratio = {},
                          Owner owner = {}) {
  Process process{.pid = pid,
                  .visibility = Visibility::visible,
                  .start_ticks = 1,
                  .user = user,
                  .name = "python",
                  .owner = std::move(owner)};
  process.metrics.set(ProcessMetric::memory_bytes, kGiB);
  process.metrics.set(ProcessMetric::sm_ratio, sm_ratio);
  return process;
}

using Sums = std::map<std::string, double>;

inline Gpu held_by(const std::string& user, int index = 0, double utilization = 1) {
  Gpu gpu = card_at(index, utilization, 300);
  gpu.processes = {process_of(user, static_cast<std::uint32_t>(100 + index))};
  return gpu;
}

inline Settings settings_from(std::string_view toml) {
  const auto file = config::Table::parse(toml, "test.toml");
  Settings settings = read_settings(*file);
  EXPECT_TRUE(file->finish());
  return settings;
}

class Office {
 public:
  explicit Office(std::int64_t interval_ms = 1000) : interval_ms_(interval_ms) { start(); }

  // What was not written is lost.
  void start() {
    writer_.reset();
    writer_ = std::move(*LedgerWriter::open(path()));
    meter_.emplace(*writer_->cards(), boot_id, interval_ms_ * kNsPerMs);
  }
  void see(const std::vector<Gpu>& cards, int frames = 1) {
    for (int i = 0; i < frames; ++i) {
      now_ms += interval_ms_;
      meter_->add({.time_ns = now_ms * kNsPerMs,
                   .interval_ns = interval_ms_ * kNsPerMs,
                   .host = {.name = "node-1"},
                   .gpus = cards},
                  {});
    }
  }
  void write() {
    const Batch batch = meter_->take();
    std::vector<Payer> payers;
    payers.reserve(batch.workloads.size());
    for (const WorkloadFacts& facts : batch.workloads)
      payers.push_back(
          payer_of(facts, settings, [](const std::string&) { return std::vector<std::string>(); }));
    ASSERT_TRUE(writer_->write(batch, payers));
  }
  // As the agent does at its start and on SIGHUP.
  void configure(std::string_view toml) {
    settings = settings_from("usage.time_zone = 'UTC'\n" + std::string(toml));
    ASSERT_TRUE(writer_->write_terms(settings.terms, now_ms));
    settings.terms = *read_terms(path());
  }
  UsageReport report(const Parameters& question = {}) {
    write();
    return *read_usage(path(), read_request(question, settings.terms, now_ms)->query, settings.terms);
  }
  std::vector<Counter> counters() { return *writer_->counters(now_ms); }
  std::string path() const { return folder_.path("ledger.sqlite"); }

  std::int64_t now_ms = kNoonMs;
  std::string boot_id = "first";
  Settings settings{.terms = {.time_zone = "UTC"}};

 private:
  std::int64_t interval_ms_;
  TempFolder folder_;
  std::unique_ptr<LedgerWriter> writer_;
  std::optional<Meter> meter_;
};

// By each row's first key.
inline Sums sums_in(const UsageReport& report, Sum sum = Sum::allocated) {
  Sums sums;
  for (const UsageRow& row : report.rows)
    sums[row.keys.front()] += std::round(row.figures.tally[sum] * 1000) / 1000;
  return sums;
}

}  // namespace gpuwhy::ledger
