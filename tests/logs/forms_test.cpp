// Each form of log, as its tool prints it.
#include <gtest/gtest.h>

#include "base/units.hpp"
#include "logs/read_log.hpp"

namespace gpuwhy {
namespace {

using enum GpuMetric;
using Timing = FrameSource::Timing;

TEST(Forms, QueryGpu) {
  const ReadLog log = read_text(fixture("query.csv"));
  ASSERT_EQ(log.frames.size(), 2U) << log.error;
  EXPECT_EQ(log.description, "nvidia-smi --query-gpu log");
  EXPECT_EQ(log.frames[0].time_ns, kTenOClockNs + 100 * kNsPerMs);
  EXPECT_EQ(log.intervals_seconds(), (std::vector<double>{2, 2}));
  EXPECT_EQ(log.card(0).name, "NVIDIA A10");
  EXPECT_EQ(log.card(0).processes_absent, Absence::not_read);
  EXPECT_EQ(log.at(0, power_watts), 141.25);
  EXPECT_EQ(log.at(0, clock_event_hw_slowdown), 1.0);
  EXPECT_EQ(log.at(0, sm_active_ratio), Absence::not_read);
  const GpuMetrics& second = log.card(0, 1).metrics;
  EXPECT_EQ(second[utilization_ratio], 0.57);
  EXPECT_EQ(second[memory_used_bytes], 1200 * kMiB);
  EXPECT_EQ(second[performance_state], 2.0);
  EXPECT_EQ(second[clock_event_power_cap], 1.0);
  EXPECT_EQ(second[clock_event_sw_thermal], 1.0);
  EXPECT_EQ(second[clock_event_idle], 0.0);
  EXPECT_EQ(second[power_watts], Absence::unsupported);
  EXPECT_EQ(log.at(1, utilization_ratio), Absence::implausible);
  EXPECT_EQ(log.at(1, memory_used_bytes), Absence::implausible);
  EXPECT_EQ(log.at(1, power_watts), Absence::denied);
  EXPECT_EQ(log.card(1, 1).state, GpuState::lost);
  EXPECT_HAS(log.notes, "Ignored columns: serial.");
  EXPECT_HAS(log.notes, "2 impossible values (the first at line 5");
}

TEST(Forms, Dmon) {
  const ReadLog log = read_text(fixture("dmon.txt"));
  ASSERT_EQ(log.frames.size(), 2U) << log.error;
  EXPECT_EQ(log.notes, "");
  EXPECT_EQ(log.frames[1].time_ns, kTenOClockNs + kNsPerSecond * 14 * 3600);
  EXPECT_EQ(log.at(0, utilization_ratio), 0.97);
  EXPECT_EQ(log.at(0, memory_busy_ratio), 0.4);
  EXPECT_EQ(log.at(0, sm_active_ratio), 0.81);
  EXPECT_EQ(log.at(0, tensor_active_ratio), 0.52);
  EXPECT_EQ(log.at(0, sm_clock_hertz), 1755e6);
  EXPECT_EQ(log.at(0, clock_event_power_cap), 1.0);
  EXPECT_EQ(log.at(0, memory_temperature_celsius), Absence::unsupported);
  EXPECT_EQ(log.at(0, flops_utilization_ratio), Absence::not_read);

  const ReadLog lost = read_text(
      fixture("dmon.txt") + "Unable to determine the device handle for GPU1: 0000:1B:00.0: Unknown Error\n");
  EXPECT_EQ(lost.card(2).index, 1);
  EXPECT_EQ(lost.card(2).state, GpuState::lost);
  EXPECT_HAS(lost.notes, "error message of the driver");
}

TEST(Forms, PmonAddsUpItsProcesses) {
  const ReadLog log = read_text(fixture("pmon.txt"), {.interval_ns = 5 * kNsPerSecond});
  ASSERT_EQ(log.intervals_seconds(), (std::vector<double>{5, 5})) << log.error;
  EXPECT_EQ(log.timing, Timing::assumed);
  EXPECT_EQ(log.at(0, utilization_ratio), 1.0);
  EXPECT_EQ(log.at(0, memory_used_bytes), 9500 * kMiB);
  EXPECT_EQ(log.card(0).processes.at(1).name, "render worker");
  EXPECT_EQ(log.card(0).processes.at(1).type, ProcessType::both);
  EXPECT_FALSE(log.card(0, 1).processes_absent);
  EXPECT_TRUE(log.card(0, 1).processes.empty());
  EXPECT_EQ(log.at(1, utilization_ratio), 0.0);
  EXPECT_EQ(read_text("# gpu pid type sm command\n0 41 C - python\n").at(0, utilization_ratio),
            Absence::unsupported);
}

TEST(Forms, ComputeApps) {
  const ReadLog log = read_text(
      "timestamp, gpu_uuid, pid, process_name, used_gpu_memory [MiB]\n"
      "2026/03/14 10:00:00.000, GPU-a, 7, /bin/a --dims=1,2, 100 MiB\n"
      "2026/03/14 10:00:00.000, GPU-a, 8, b, 50 MiB\n"
      "2026/03/14 10:00:01.000, GPU-a, 9, c, 10 MiB\n");
  ASSERT_EQ(log.frames.size(), 2U) << log.error;
  EXPECT_EQ(log.card(0).processes.at(0).command, "/bin/a --dims=1,2");
  EXPECT_EQ(log.at(0, memory_used_bytes), 150 * kMiB);
}

TEST(Forms, Dcgmi) {
  const ReadLog log = read_text(fixture("dcgmi.txt"));
  ASSERT_EQ(log.frames.size(), 2U) << log.error;
  EXPECT_EQ(log.description, "dcgmi dmon log");
  EXPECT_EQ(log.at(0, energy_joules_total), 7.0);
  EXPECT_EQ(log.card(0, 1).metrics[memory_used_bytes], Absence::unsupported);
  EXPECT_EQ(log.card(1, 1).instances.at(0).metrics[sm_active_ratio], 0.46);
  EXPECT_HAS(log.notes, "XYZZY");
  EXPECT_HAS(log.notes, "1 row that is not about a GPU");
}

TEST(Forms, TimesThatAShellAdded) {
  const ReadLog prefixed = read_text(
      "Mar 14 10:00:00 #Entity SMACT\nMar 14 10:00:00 ID\nMar 14 10:00:01 GPU 0 0.5\nMar 14 10:00:04 GPU 0 "
      "0.6\n");
  EXPECT_EQ(prefixed.intervals_seconds(), (std::vector<double>{3, 3})) << prefixed.error;
  EXPECT_EQ(prefixed.notes, "");
  const ReadLog between = read_text(
      "Sat Mar 14 10:00:00 CET 2026\nutilization.gpu [%]\n5 %\n6 %\nSat Mar 14 10:00:10 CET "
      "2026\nutilization.gpu [%]\n7 %\n8 %\n");
  ASSERT_EQ(between.frames.size(), 2U) << between.error;
  EXPECT_EQ(between.frames[0].time_ns, kTenOClockNs);
  EXPECT_EQ(between.card(1, 1).metrics[utilization_ratio], 0.08);
}

TEST(Forms, LoopedTableInBothLayouts) {
  const ReadLog log = read_text("\x1B[H\x1B[2J" + fixture("table.txt"));
  ASSERT_EQ(log.intervals_seconds(), (std::vector<double>{5, 5})) << log.error;
  EXPECT_EQ(log.notes, "");
  EXPECT_EQ(log.frames[0].host.driver_version, "418.67");
  EXPECT_EQ(log.at(0, utilization_ratio), 0.93);
  EXPECT_EQ(log.at(0, power_limit_watts), 300.0);
  EXPECT_EQ(log.at(0, temperature_celsius), 58.0);
  EXPECT_EQ(log.card(0).processes.at(0).name, "python");
  EXPECT_EQ(log.card(0, 1).metrics[fan_ratio], Absence::failed);
  EXPECT_EQ(log.card(0, 1).metrics[power_watts], Absence::unsupported);
  EXPECT_EQ(log.card(0, 1).processes_absent, Absence::unsupported);
  EXPECT_EQ(log.card(1).name, "NVIDIA A100-SXM4-40GB");
  EXPECT_TRUE(log.card(1).mig_enabled);
  const Gpu& instance = log.card(1).instances.at(0);
  EXPECT_EQ(instance.metrics[memory_total_bytes], 9856 * kMiB);
  EXPECT_EQ(instance.processes.at(0).command, "serve | tee log");

  const std::string whole = fixture("table.txt");
  EXPECT_EQ(read_text(whole.substr(0, whole.rfind("3000MiB"))).card(1).processes_absent, Absence::not_read);
}

TEST(Forms, XmlDocumentsInARow) {
  const ReadLog log = read_text(fixture("query.xml"));
  ASSERT_EQ(log.intervals_seconds(), (std::vector<double>{3, 3})) << log.error;
  EXPECT_EQ(log.card(0).name, "Card &big; & more");
  EXPECT_EQ(log.at(0, utilization_ratio), 0.64);
  EXPECT_EQ(log.at(0, pcie_rx_bytes_per_second), 2000 * kKiB);
  EXPECT_EQ(log.at(0, clock_event_power_cap), 1.0);
  EXPECT_EQ(log.at(0, ecc_corrected_errors_total), 3.0);
  EXPECT_EQ(log.card(0).processes.at(0).metrics[ProcessMetric::memory_bytes], 700 * kMiB);
  EXPECT_EQ(log.at(1, ecc_corrected_errors_total), 5.0);
  EXPECT_EQ(log.at(1, power_watts), 99.0);
  EXPECT_EQ(log.card(1).instances.at(0).metrics[memory_used_bytes], 12 * kMiB);
  EXPECT_EQ(log.card(1).processes_absent, Absence::denied);
  EXPECT_HAS(log.notes, "cut short");
}

TEST(Forms, Scrapes) {
  const ReadLog log = read_text(fixture("scrapes.prom"));
  ASSERT_EQ(log.intervals_seconds(), (std::vector<double>{30, 30})) << log.error;
  EXPECT_EQ(log.frames[0].host.name, "one");
  EXPECT_EQ(log.at(1, utilization_ratio), 0.8);
  EXPECT_NEAR(log.at(0, flops_utilization_ratio).value_or(0), 0.4, 0.05);
  EXPECT_EQ(log.card(0, 1).metrics[power_watts], 88.5);
  EXPECT_EQ(log.card(0, 1).instances.at(0).metrics[memory_total_bytes], 9000 * kMiB);
  EXPECT_EQ(log.card(0, 2).index, 100);
  EXPECT_EQ(log.card(0, 2).metrics[utilization_ratio], Absence::unsupported);
  EXPECT_HAS(log.notes, "DCGM_FI_DEV_XID_ERRORS");
}

TEST(Forms, OwnExport) {
  const ReadLog log = read_text(
      "time,gpu,uuid,name,simulated,sm_active_ratio,power_watts,host_cpu_busy_ratio,host_memory_used_bytes\n"
      "2026-03-14T09:00:00.000Z,0,GPU-a,\"'=Card, \"\"big\"\"\",true,0.5,,0.25,1e9\n");
  ASSERT_EQ(log.frames.size(), 1U) << log.error;
  EXPECT_EQ(log.notes, "");
  EXPECT_EQ(log.frames[0].time_ns, kTenOClockNs);
  EXPECT_TRUE(log.frames[0].simulated);
  EXPECT_EQ(log.card(0).name, "=Card, \"big\"");
  EXPECT_EQ(log.at(0, power_watts), Absence::unsupported);
  EXPECT_EQ(log.frames[0].host.metrics[HostMetric::cpu_busy_ratio], 0.25);
}

TEST(Forms, OwnExportOfInstancesAndProcesses) {
  const ReadLog parts = read_text(
      "time,gpu,simulated,instance,sm_active_ratio\n"
      "2026-03-14T09:00:00.000Z,0,false,,0.3\n2026-03-14T09:00:00.000Z,0,false,0,0.9\n");
  ASSERT_EQ(parts.frames.size(), 1U) << parts.error;
  EXPECT_EQ(parts.at(0, sm_active_ratio), 0.3);
  EXPECT_EQ(parts.card(0).instances.at(0).metrics[sm_active_ratio], 0.9);
  const ReadLog jobs = read_text(
      "time,gpu,name,simulated,pid,type,command,sm_ratio\n"
      "2026-03-14T09:00:00.000Z,0,L4,false,7,graphics,draw,0.5\n");
  EXPECT_EQ(jobs.card(0).name, "L4");
  EXPECT_EQ(jobs.card(0).processes.at(0).type, ProcessType::graphics);
  EXPECT_EQ(jobs.at(0, utilization_ratio), 0.5);
}

TEST(Corpus, EveryLogOpensWithNoLineSkipped) {
  const std::string root = "../shared/corpus/";
  if (!path_exists(root)) GTEST_SKIP() << root << " is missing";
  int logs = 0;
  for (const char* folder : {"timeseries", "nvidia-smi-xml", "dcgm-exporter"}) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(root + folder)) {
      if (!entry.is_regular_file()) continue;
      const ReadLog log = read_path(entry.path());
      if (log.error.find("which holds no readings") != std::string::npos) continue;
      ++logs;
      EXPECT_EQ(log.error, "");
      EXPECT_FALSE(log.frames.empty()) << entry.path();
      for (const char* loss : {"Skipped", "unreadable"})
        EXPECT_EQ(log.notes.find(loss), std::string::npos) << entry.path() << log.notes;
    }
  }
  EXPECT_GT(logs, 50);
}

}  // namespace
}  // namespace gpuwhy
