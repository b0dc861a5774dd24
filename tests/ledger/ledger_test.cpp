#include <sys/stat.h>
#include <unistd.h>

#include "ledger/books/codec.hpp"
#include "ledger/books/file.hpp"
#include "ledger/office.hpp"
#include "ledger/show/answers.hpp"

namespace gpuwhy::ledger {
namespace {

TEST(Ledger, ThreePodsShareOneCardsTimeAndEnergy) {
  Gpu gpu = card_at(0, 0.714, 300);
  for (const char* name : {"a", "b", "c"})
    gpu.allocations.push_back({.owner = {.pod_name = name, .pod_namespace = "ml"}});
  Office office;
  office.see({gpu}, 30);
  const UsageReport report = office.report({{"by", "workload"}});
  EXPECT_EQ(sums_in(report), (Sums{{"pod:ml/a", 10}, {"pod:ml/b", 10}, {"pod:ml/c", 10}}));
  EXPECT_NEAR(report.total.tally[Sum::busy], 0.714 * 30, 1e-3);
  EXPECT_NEAR(report.total.tally[Sum::energy_joules], 9000, 0.1);
  EXPECT_EQ(sums_in(office.report({{"by", "project"}})), (Sums{{"ml", 30}}));
}

TEST(Ledger, InstancesThatRepeatTheirCardsEnergyCountItOnce) {
  Office office;
  for (int second = 0; second < 70; ++second) {
    Gpu gpu = card_at(0, 1, 200);
    gpu.metrics.set(GpuMetric::energy_joules_total, 1e6 + 200 * second);
    Gpu instance = gpu;
    instance.name += " MIG 1g.10gb";
    for (std::uint32_t pid = 1; pid <= 4; ++pid) {
      instance.processes = {process_of("ml", pid)};
      gpu.instances.push_back(instance);
    }
    office.see({gpu});
  }
  const UsageReport report = office.report();
  EXPECT_EQ(sums_in(report), (Sums{{"ml", 40}}));
  EXPECT_NEAR(report.total.tally[Sum::energy_joules], 8000, 0.1);
  EXPECT_NEAR(report.unallocated.energy_joules, 6000, 0.1);
}

TEST(Ledger, EachInstanceOfAJobIsIdleOrNotByItself) {
  Gpu gpu = card_at(0, 1, 200);
  for (const double utilization : {0, 1, 0}) {
    Gpu& instance = gpu.instances.emplace_back(card_at(0, utilization, 200));
    instance.name += " MIG 2g.20gb";
    instance.allocations = {{.owner = {.slurm_job = "7"}, .user = "ann"}};
  }
  gpu.instances[1].processes = {process_of("ann", 1, {}, {.slurm_job = "7"})};
  gpu.instances[2].processes = {process_of("ann", 2, {}, {.slurm_job = "7"})};
  gpu.instances[2].metrics.set(GpuMetric::utilization_ratio, Absence::unsupported);
  Office office;
  office.see({gpu}, 7);
  const Tally total = office.report().total.tally;
  EXPECT_NEAR(total[Sum::allocated], 6, 1e-3);
  EXPECT_NEAR(total[Sum::idle], 2, 1e-3);
  EXPECT_NEAR(total[Sum::untouched], 2, 1e-3);
  EXPECT_NEAR(*total.busy_ratio(), 0.5, 1e-3);
}

TEST(Ledger, AClockThatWasAheadLeavesNoUnobservedFuture) {
  constexpr std::int64_t kYearMs = 365 * 86'400'000LL;
  Office office;
  office.see({held_by("ann")}, 10);
  office.now_ms += kYearMs;
  office.see({held_by("ann")}, 5);
  office.now_ms -= kYearMs;
  office.see({held_by("ann")}, 10);
  const UsageReport whole = office.report();
  EXPECT_EQ(sums_in(whole), (Sums{{"ann", 25}}));
  EXPECT_EQ(whole.card_gpu_seconds, 25);
  EXPECT_EQ(whole.unobserved.gpu_seconds, 5);
  EXPECT_EQ(whole.repeated_gpu_seconds, 5);
  const UsageReport week = office.report({{"since", "7d"}});
  EXPECT_EQ(week.until_ms, office.now_ms);
  EXPECT_EQ(week.unobserved.gpu_seconds, 5);
  EXPECT_EQ(office.report({{"since", "2026-01"}, {"until", "2026-03"}}).unobserved.gpu_seconds, 5);
}

TEST(Ledger, ACardIsNotCalledFreeWhileItsSchedulerIsSilent) {
  Office office;
  Gpu gpu = card_at(0, 0, 70);
  for (const auto& [answers, seconds] : {std::pair(true, 2), std::pair(false, 5), std::pair(true, 1)}) {
    gpu.allocations_known = answers;
    office.see({gpu}, seconds);
  }
  const UsageReport report = office.report();
  EXPECT_EQ(report.unallocated.gpu_seconds, 3);
  EXPECT_EQ(report.unobserved.gpu_seconds, 5);
}

TEST(Ledger, CardsCanBeChosenByARange) {
  Office office;
  office.see({held_by("ann", 0), held_by("bob", 1), held_by("cy", 2)});
  EXPECT_EQ(sums_in(office.report({{"gpu", "1-2"}})), (Sums{{"bob", 1}, {"cy", 1}}));
}

TEST(Ledger, AJobThatOnlyWaitedOnASharedCardIsToldSo) {
  Gpu gpu = card_at(0, 1, 300);
  gpu.processes = {process_of("ann", 1, 0.9), process_of("bob", 2, 0.0)};
  Office office;
  office.see({gpu}, 3);
  const UsageReport report = office.report({{"job", "python:2"}});
  EXPECT_TRUE(answer_of(report).starts_with("python:2 is charged no time"));
  EXPECT_TRUE(advice_for(report).empty());
}

TEST(Ledger, ACounterThatLeapsIsNotBelieved) {
  Office office;
  Gpu gpu = held_by("ml");
  for (const double joules : {1000.0, 1300.0, 140737488355328.0, 1900.0, 2200.0}) {
    gpu.metrics.set(GpuMetric::energy_joules_total, joules);
    office.see({gpu});
  }
  EXPECT_NEAR(office.report().total.tally[Sum::energy_joules], 1500, 0.1);
}

TEST(Ledger, AReusedPidIsAnotherWorkload) {
  Office office;
  Gpu gpu = held_by("ann");
  office.see({gpu}, 3);
  gpu.processes[0].start_ticks = 900;
  office.see({gpu}, 2);
  office.write();
  office.boot_id = "second";
  office.start();
  office.see({gpu});
  EXPECT_EQ(office.report({{"by", "workload"}}).rows.size(), 3U);
  EXPECT_EQ(office.report({{"job", "python:100"}}).total.tally[Sum::allocated], 1);
}

TEST(Ledger, ASumOfAnyLengthReadsBack) {
  for (int bits = 0; bits < 63; ++bits) {
    Tally tally;
    tally[Sum::memory_byte_seconds] = std::ldexp(1024, bits);
    tally[Sum::peak_memory_bytes] = 1024 * (std::ldexp(1, std::min(bits, 52)) - 1);
    tally[Sum::work_items] = 1e9;
    EXPECT_EQ(decode_tally(encode_tally(tally)).values, tally.values) << bits;
  }
}

TEST(Ledger, EnergyThatWasNeverMeasuredHasNoCost) {
  Office office(kSlotMs);
  office.settings = settings_from("[usage.prices]\nper_kwh = 0.5");
  Gpu silent = held_by("bob", 1);
  silent.metrics.set(GpuMetric::power_watts, Absence::unsupported);
  office.see({held_by("ann"), silent}, 4);
  const UsageReport ann = office.report({{"user", "ann"}});
  EXPECT_NEAR(*ann.cost_of(ann.total), 0.15, 1e-6);
  EXPECT_FALSE(ann.cost_of(ann.filtered_out));
}

TEST(Ledger, ACardThatHidesItsHoldersIsNotAFreeOne) {
  Gpu blind{.index = 1, .uuid = "GPU-1", .name = "Tesla T4", .processes_absent = Absence::unsupported};
  Office office(kSlotMs);
  office.see({held_by("ann"), blind}, 4);
  const UsageReport report = office.report({{"capacity", ""}});
  EXPECT_EQ(report.unobserved.gpu_seconds, 3600);
  EXPECT_EQ(judge_capacity(report).kind, "yes");
  EXPECT_TRUE(advice_for(report).front().starts_with("The cards are of several models"));
}

TEST(Ledger, CostsFollowTheModelAndTheEnergy) {
  Office office(kSlotMs);
  office.settings = settings_from("[usage.prices]\nper_kwh = 0.5\nper_gpu_hour = {H100 = 3, A10 = 1}");
  Gpu other = held_by("bob", 1);
  other.name = "NVIDIA A100-SXM4-40GB";
  office.see({held_by("ann", 0, 0), other}, 8);
  const UsageReport waste = office.report({{"waste", ""}, {"by", "user"}});
  ASSERT_EQ(sums_in(waste, Sum::idle), (Sums{{"ann", 7200}}));
  EXPECT_NEAR(*waste.idle_cost_of(waste.rows[0].figures), 2 * 3 + 0.6 * 0.5, 1e-6);
  const UsageReport unpriced = office.report({{"user", "bob"}});
  EXPECT_FALSE(unpriced.cost_of(unpriced.total));
}

TEST(Ledger, CapacityWeighsHowLongAndHowWellAllCardsWereUsed) {
  const auto need = [](int full_tenths, double utilization) {
    Office office(kSlotMs);
    office.see({held_by("ann", 0, utilization), held_by("bob", 1, utilization)}, full_tenths);
    office.see({held_by("ann"), card_at(1, 0, 70)}, 10 - full_tenths);
    const UsageReport report = office.report({{"capacity", ""}});
    EXPECT_EQ(report.capacity.full_seconds, 900 * full_tenths);
    EXPECT_EQ(report.capacity.seconds_by_cards_taken[1], 900 * (10 - full_tenths));
    return judge_capacity(report).kind;
  };
  EXPECT_EQ(need(0, 1), "no");
  EXPECT_EQ(need(3, 0.9), "at_peaks");
  EXPECT_EQ(need(9, 0.9), "yes");
  EXPECT_EQ(need(9, 0.2), "use_them_better");
}

TEST(Ledger, ABackupInAReadOnlyFolderIsToldWhatItNeeds) {
  const TempFolder folder;
  const std::string path = folder.path("ledger.sqlite");
  ASSERT_TRUE(open_for_writing(path));
  ASSERT_EQ(chmod(path.c_str(), 0444) | chmod(folder.path().c_str(), 0555), 0);
  const bool was_root = geteuid() == 0;
  if (was_root && seteuid(65534) != 0) GTEST_SKIP() << "root may write anywhere";
  const auto terms = read_terms(path);
  ASSERT_EQ((was_root ? seteuid(0) : 0) | chmod(folder.path().c_str(), 0700), 0);
  ASSERT_FALSE(terms);
  EXPECT_TRUE(terms.error().message.ends_with("to a folder that this user may write"));
  EXPECT_TRUE(read_terms(path));
}

TEST(Ledger, ADamagedQuarterHourIsUnobserved) {
  Office office(kSlotMs);
  office.see({held_by("ann")}, 4);
  office.write();
  (*Database::open(office.path(), ""))
      ->run("UPDATE slots SET spans = x'ffff' WHERE slot = ?", {kNoonMs / kSlotMs + 1});
  const UsageReport report = office.report();
  EXPECT_EQ(sums_in(report), (Sums{{"ann", 2700}}));
  EXPECT_EQ(report.unobserved.gpu_seconds, 900);
  EXPECT_EQ(report.notes.size(), 1U);
}

}  // namespace
}  // namespace gpuwhy::ledger
