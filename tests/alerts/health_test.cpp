#include <gtest/gtest.h>

#include <random>

#include "base/format.hpp"
#include "base/text.hpp"
#include "diagnosis/cards.hpp"
#include "health/log_follower.hpp"
#include "health/monitor.hpp"
#include "support/temp_folder.hpp"

namespace gpuwhy::health {
namespace {

using Names = std::vector<std::string>;
using enum GpuMetric;

std::vector<LoggedReport> parse_log(std::string_view text) {
  KernelLogParser parser;
  std::vector<LoggedReport> reports;
  while (!text.empty()) {
    if (auto report = parser.add(take_line(text))) reports.push_back(*report);
  }
  return reports;
}

class Health : public ::testing::Test {
 protected:
  Health() {
    for (const char* bus : {"38", "9B"}) {
      Gpu& gpu = frame.gpus.emplace_back(testing::basic_card());
      gpu.index = static_cast<int>(frame.gpus.size()) - 1;
      gpu.uuid = strf("GPU-{}", bus);
      gpu.pci_bus_id = strf("00000000:{}:00.0", bus);
    }
  }

  void pass(int seconds, std::string_view log = {}, Driver driver = Driver::up) {
    std::vector<LoggedReport> reports = parse_log(log);
    for (int i = 0; i < seconds; ++i) {
      frame.time_ns += frame.interval_ns;
      for (LoggedReport& report : reports) report.time_ns = frame.time_ns;
      monitor.observe(frame, driver, std::exchange(reports, {}), events);
    }
  }
  void announce(std::uint32_t code) {
    frame.gpus[0].xids.push_back({frame.time_ns + kNsPerSecond, ++serial, code});
  }
  void set(testing::Values<GpuMetric> values) { testing::assign(frame.gpus[0].metrics, values); }
  void restart(bool same_boot, Settings settings = {}) {
    config::StateWriter out(1);
    monitor.save(out);
    monitor = Monitor(std::move(settings));
    monitor.restore(*config::Table::parse(out.take(), "state"), same_boot);
    events.clear();
  }
  Names conditions() const {
    Names names;
    for (const Condition& c : monitor.conditions())
      names.push_back(strf("{}: {}", describe(c.card), name_of(c.kind)));
    return names;
  }
  Names counts() const {
    Names names;
    for (const CardRecord& card : monitor.cards()) {
      for (const XidTally& xid : card.counter.tallies())
        names.push_back(strf("{}: {} {} x{}", describe(card.name), name_of(xid.kind), xid.code, xid.count));
    }
    return names;
  }

  Frame frame{.time_ns = 1'800'000'000 * kNsPerSecond, .interval_ns = kNsPerSecond};
  Monitor monitor;
  std::vector<Event> events;
  std::uint32_t serial = 0;
};

TEST_F(Health, CountsAnXidThatComesAgainAndRecovers) {
  for (int round = 0; round < 2; ++round) {
    announce(31);
    pass(1);
    EXPECT_EQ(conditions(), Names{"GPU 0: application_xid"});
    pass(301);
    EXPECT_EQ(conditions(), Names{});
  }
  EXPECT_EQ(counts(), Names{"GPU 0: application 31 x2"});
  EXPECT_EQ(monitor.cards()[0].counter.tallies()[0].last_ns, frame.time_ns - 301 * kNsPerSecond);
}

TEST_F(Health, CountsOnceWhatBothSourcesTellInEitherOrder) {
  const char* line = "NVRM: Xid (PCI:0000:38:00): 31, pid=7, name=python, Ch 00000008";
  announce(31);
  pass(2);
  pass(2, line);
  pass(2, line);
  announce(31);
  pass(2);
  EXPECT_EQ(counts(), Names{"GPU 0: application 31 x2"});
}

TEST_F(Health, KeepsTheCauseWhenXid45Follows) {
  pass(
      400,
      "NVRM: Xid (PCI:0000:9b:00): 62, 0000(0000)\nNVRM: Xid (PCI:0000:9b:00): 45, pid=7, name=python, Ch 1");
  ASSERT_EQ(conditions(), Names{"GPU 1: hardware_xid"});
  EXPECT_TRUE(monitor.conditions()[0].message.starts_with("Xid 62:"));
  EXPECT_NE(events[1].message.find("the cause is Xid 62"), std::string::npos);
}

TEST_F(Health, ReadsTheLongMessageOfACardThatFellOffTheBus) {
  pass(1,
       "[ 9.1] NVRM: The NVIDIA GPU 0000:9b:00.0\n[ 9.1] NVRM: (PCI ID: 10de:2330) installed in this system "
       "has\n"
       "[ 9.1] NVRM: fallen off the bus and is not responding to commands.");
  EXPECT_EQ(counts(), Names{"GPU 1: hardware 79 x1"});
}

TEST_F(Health, FindsALostCardByItsPlaceAmongTheOthers) {
  frame.gpus[1] = {.index = 1, .state = GpuState::lost};
  pass(1, "NVRM: Xid (PCI:0000:9b:00): 79, GPU has fallen off the bus.");
  EXPECT_EQ(conditions(), (Names{"GPU 1: gpu_lost", "GPU 1: hardware_xid"}));
}

TEST_F(Health, EndsAHardwareXidAtEachSignOfAReset) {
  const auto fail = [&] {
    set({{energy_joules_total, 1e6}});
    announce(48);
    pass(200);
    EXPECT_EQ(conditions(), Names{"GPU 0: hardware_xid"});
  };
  fail();
  set({{energy_joules_total, 50.0}});
  pass(1);
  EXPECT_EQ(conditions(), Names{});
  fail();
  pass(1, {}, Driver::released);
  pass(1);
  EXPECT_EQ(conditions(), Names{"GPU 0: hardware_xid"}) << "letting go of the driver resets nothing";
  pass(1, {}, Driver::released);
  set({{energy_joules_total, 50.0}});
  pass(1);
  EXPECT_EQ(conditions(), Names{});
  fail();
  pass(1, "NVRM: loading NVIDIA UNIX x86_64 Kernel Module  580.65.06");
  EXPECT_EQ(conditions(), Names{});
}

TEST_F(Health, OutlivesARestartButNotAReboot) {
  pass(1, "NVRM: Xid (PCI:0000:38:00): 48, a \"quoted\" \xff detail");
  restart(true);
  pass(1);
  EXPECT_EQ(conditions(), Names{"GPU 0: hardware_xid"});
  EXPECT_EQ(counts(), Names{"GPU 0: hardware 48 x1"});
  EXPECT_TRUE(events.empty());
  restart(false);
  frame.gpus.pop_back();
  pass(1);
  EXPECT_EQ(conditions(), Names{"the card at 0000:9b:00: gpu_missing"});
  EXPECT_EQ(counts(), Names{});
}

TEST_F(Health, MissesNoCardThatWasNotChosenAndEachThatIsExpected) {
  pass(1);
  restart(true, {.chosen_cards_only = true});
  frame.gpus.pop_back();
  pass(1);
  EXPECT_EQ(conditions(), Names{});
  monitor.configure({.expected_gpus = 2});
  pass(1);
  EXPECT_EQ(conditions(), Names{"the node: gpu_missing"});
}

TEST_F(Health, JudgesMemoryAtOnce) {
  set({{ecc_uncorrected_errors_total, 1.0}, {row_remap_pending, 1.0}, {row_remap_failed, 1.0}});
  pass(1);
  EXPECT_EQ(conditions(),
            (Names{"GPU 0: row_remap_failed", "GPU 0: ecc_uncorrected", "GPU 0: row_remap_pending"}));
  set({{ecc_uncorrected_errors_total, Absence::stale}, {row_remap_pending, 0.0}, {row_remap_failed, 0.0}});
  pass(1);
  EXPECT_EQ(conditions(), Names{"GPU 0: ecc_uncorrected"});
}

TEST_F(Health, WaitsForThrottlingAndNarrowLinksToLast) {
  set({{clock_event_sw_thermal, 1.0},
       {pcie_width, 8.0},
       {pcie_width_max, 16.0},
       {nvlink_links, 18.0},
       {nvlink_links_up, 17.0}});
  pass(59);
  EXPECT_EQ(conditions(), Names{});
  pass(1);
  EXPECT_EQ(conditions(), (Names{"GPU 0: nvlink_down", "GPU 0: pcie_degraded", "GPU 0: thermal_throttling"}));
  set({{clock_event_sw_thermal, 0.0}, {pcie_width, 16.0}, {nvlink_links_up, 18.0}});
  pass(60);
  EXPECT_EQ(conditions(), Names{});
}

TEST_F(Health, FindsNoFaultInARestingLinkOrThePowerCap) {
  set({{pcie_generation, 1.0},
       {pcie_generation_max, 5.0},
       {utilization_ratio, 0.0},
       {clock_event_power_cap, 1.0},
       {nvlink_links, 18.0},
       {nvlink_links_up, 0.0},
       {ecc_corrected_errors_total, 5e4}});
  pass(120);
  EXPECT_EQ(conditions(), Names{});
}

TEST_F(Health, ReadsRealKernelLogs) {
  const auto read = [](const char* name) { return read_file(std::string("../shared/corpus/xid/") + name); };
  const auto burst = read("dmesg-decode-iso.log");
  if (!burst) GTEST_SKIP() << "no corpus";
  EXPECT_EQ(parse_log(*burst).size(), 17U);
  pass(1, *burst + '\n' + *read("dmesg-xid-119.log"));
  EXPECT_EQ(counts(),
            (Names{"GPU 0: application 13 x1", "GPU 0: application 43 x1", "GPU 1: hardware 119 x5"}));

  // Each well-formed line gives the code that stands in it.
  const std::string lines = *read("gpud-test-log-lines.txt");
  int reports = 0;
  for (const std::string_view line : split(lines, '\n')) {
    const bool has_code = line.find(":00): ") != std::string_view::npos;
    const std::vector<LoggedReport> found = parse_log(line);
    ASSERT_EQ(found.size(), has_code || line.find(".0: GPU has fallen") != std::string_view::npos ? 1U : 0U)
        << line;
    if (!has_code) continue;
    ++reports;
    EXPECT_NE(line.find(strf("): {},", found[0].code)), std::string_view::npos) << line;
    const bool fatal =
        line.find(" Fatal") != std::string_view::npos || found[0].code == 79 || found[0].code == 154;
    EXPECT_EQ(explain_xid(found[0].code, found[0].detail).kind == XidClass::hardware, fatal) << line;
  }
  EXPECT_GT(reports, 30);
}

TEST(KernelLog, TakesEachFormOfALineAndNothingThatOnlyQuotesOne) {
  const std::string report = "NVRM: Xid (PCI:0000:3b:00): 31, pid=42, name=python, Ch 8";
  for (const char* head : {"", "4,812,5000000,-;", "[ 5.0] ", "Jan 31 12:00:00 node-1 kernel: ", "<4>[ 5.0] ",
                           "2026-01-31T12:00:00.5+00:00 node-1 kernel: [ 5.0] "}) {
    const auto found = parse_log(head + report + "\r\n");
    ASSERT_EQ(found.size(), 1U) << head;
    EXPECT_EQ(
        strf("{} {} {} {}|{}", found[0].pci, found[0].code, *found[0].pid, found[0].process, found[0].detail),
        "0000:3b:00 31 42 python|Ch 8");
  }
  for (const char* head :
       {"Jan 31 12:00:00 node-1 ml: ", "Jan 31 12:00:00 node-1 ml: kernel: ", "4,1,5,-;audit: name="})
    EXPECT_TRUE(parse_log(head + report).empty()) << head;
}

TEST(KernelLog, KeepsNoArgumentsFromTheTitleOfAProcess) {
  const auto report =
      KernelLogParser().add("NVRM: Xid (PCI:0000:3b:00): 31, pid=42, name=npm --keys=a,b, Ch 8");
  ASSERT_TRUE(report);
  EXPECT_EQ(report->process, "npm");
  EXPECT_EQ(report->detail, "Ch 8");
}

TEST(KernelLog, GivesOnlyValidAddressesForDamagedLines) {
  const std::string whole =
      "[Sun Feb 23 16:24:18 2025] NVRM: Xid (PCI:0000:3b:00): 31, pid=42, name=python, Ch 8";
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  int reports = 0;
  for (int i = 0; i < 5000; ++i) {
    std::string line = whole.substr(0, 1 + random() % whole.size());
    line[random() % line.size()] = static_cast<char>(random());
    for (const LoggedReport& report : parse_log(line)) {
      ++reports;
      ASSERT_NE(report.pci, "") << line;
      EXPECT_EQ(pci_address(report.pci), report.pci) << line;
    }
  }
  EXPECT_GT(reports, 500);
}

TEST(KernelLog, IsFollowedFromItsEndAcrossHalfLinesRotationAndARestart) {
  const TempFolder folder;
  const auto line = [](int code) { return strf("NVRM: Xid (PCI:0000:3b:00): {}, x\n", code); };
  const std::string path = folder.write("kern.log", line(79));
  const auto append = [&](const std::string& text) { std::ofstream(path, std::ios::app) << text; };
  const ManualClock clock;
  LogFollower follower(path, "", {}, clock);
  EXPECT_TRUE(follower.read().empty());
  append(line(119).substr(0, 30));
  EXPECT_TRUE(follower.read().empty());
  append(line(119).substr(30));
  EXPECT_EQ(follower.read().at(0).code, 119U);
  std::filesystem::rename(path, path + ".1");
  append(line(31));
  follower.read();
  EXPECT_EQ(follower.read().at(0).code, 31U);
  append(line(48));
  const auto after_restart = LogFollower(path, "", follower.cursor(), clock).read();
  ASSERT_EQ(after_restart.size(), 1U);
  EXPECT_EQ(after_restart[0].code, 48U);
}

}  // namespace
}  // namespace gpuwhy::health
