// Tables that leave something to be guessed: what a column holds, its unit, or which card a row is about.
#include <gtest/gtest.h>

#include "base/format.hpp"
#include "base/units.hpp"
#include "logs/read_log.hpp"

namespace gpuwhy {
namespace {

using enum GpuMetric;
using Timing = FrameSource::Timing;

TEST(HandRolled, NamesAndUnits) {
  const struct {
    const char* title;
    const char* cell;
    GpuMetric metric;
    double value;
  } cases[] = {
      {"gpu_util_pct", "1", utilization_ratio, 0.01},
      {"GPU Utilization (%)", "50", utilization_ratio, 0.5},
      {"gpuUtil", "0.5", utilization_ratio, 0.5},
      {"GPU%", "50", utilization_ratio, 0.5},
      {"sm_active", "50", sm_active_ratio, 0.5},
      {"DCGM_FI_PROF_SM_ACTIVE", "1", sm_active_ratio, 1},
      {"DCGM_FI_DEV_FB_USED_BYTES", "5", memory_used_bytes, 5},
      {"vram_used_gb", "2", memory_used_bytes, 2 * kGiB},
      {"memory_used_MiB", "2", memory_used_bytes, 2 * kMiB},
      {"mem_used", "8589934592", memory_used_bytes, 8 * kGiB},
      {"gpu_ram_mb", "3", memory_used_bytes, 3 * kMiB},
      {"power", "250000", power_watts, 250},
      {"Power Draw (W)", "250", power_watts, 250},
      {"Temp (°C)", "60", temperature_celsius, 60},
      {"clocks_current_sm", "1410", sm_clock_hertz, 1410e6},
      {"sm_clock_ghz", "1.5", sm_clock_hertz, 1.5e9},
      {"pcie_rx_MB/s", "3", pcie_rx_bytes_per_second, 3e6},
      {"throttle_reasons", "0x4", clock_event_power_cap, 1},
      {"system/gpu.0.powerWatts", "70", power_watts, 70},
  };
  for (const auto& [title, cell, metric, value] : cases) {
    const ReadLog log = read_text(strf("t,{}\n0,{}\n", title, cell));
    ASSERT_EQ(log.error, "") << title;
    EXPECT_EQ(log.at(0, metric), value) << title;
  }
}

TEST(HandRolled, LookAlikesAreIgnored) {
  const ReadLog log = read_text(
      "epoch,elapsed_ms,gpu_util,mem_used_pct,power_pct,cpu_temp,cpu_percent\n1,0,50,9,9,9,80\n1,500,50,9,9,"
      "9,80\n");
  EXPECT_HAS(log.notes, "Ignored columns: epoch, mem_used_pct, power_pct, cpu_temp.");
  EXPECT_EQ(log.intervals_seconds(), (std::vector<double>{0.5, 0.5}));
  EXPECT_EQ(log.timing, Timing::elapsed);
  EXPECT_EQ(log.frames.at(0).host.metrics[HostMetric::cpu_busy_ratio], 0.8);
}

TEST(HandRolled, MemoryUtilizationThatIsReallyCapacity) {
  const std::string header = "mem_util_pct,mem_used_mb,mem_total_mb\n";
  EXPECT_EQ(read_text(header + "50,500,1000\n60,600,1000\n61,610,1000\n").at(0, memory_busy_ratio),
            Absence::not_read);
  EXPECT_EQ(read_text(header + "50,500,1000\n20,600,1000\n90,610,1000\n").at(0, memory_busy_ratio), 0.5);
}

TEST(HandRolled, AColumnForEachCard) {
  const ReadLog log = read_text("t,gpu0_util,gpu1_util,power_gpu_1_w\n0,10,20,200\n1,30,40,210\n");
  ASSERT_EQ(log.frames.size(), 2U) << log.error;
  EXPECT_EQ(log.card(1, 1).metrics[utilization_ratio], 0.4);
  EXPECT_EQ(log.card(1, 1).metrics[power_watts], 210.0);
}

TEST(HandRolled, AGuessedScaleThatProvesWrongIsAnError) {
  const auto after = [](const char* usual, const char* last) {
    std::string text = "gpu,gpu_util\n";
    for (int i = 0; i < 21'000; ++i) text += strf("0,{}\n", usual);
    return read_text(text + strf("0,{}\n", last));
  };
  EXPECT_HAS(after("0.5", "80").error, "line 21002: column \"gpu_util\" has no unit");
  EXPECT_HAS(after("1", "0.5").error, "line 21002");
  EXPECT_EQ(after("0", "80").at(21'000, utilization_ratio), 0.8);
}

TEST(HandRolled, DmonsNamesDoNotBringItsUnits) {
  const ReadLog dcgmi = read_text("#Entity GPUTL SMACT PVIOL\nID\nGPU 0 99 0.950 0\n");
  EXPECT_EQ(dcgmi.description, "dcgmi dmon log");
  EXPECT_EQ(dcgmi.at(0, sm_active_ratio), 0.95);
  for (const char* text :
       {"gpu,util,smact,tenso,mclk\n0,99,0.95,0.8,1593\n", "gpu,util,smact,tenso,mclk\n0,99,95,80,1593\n",
        "# gpu,util,smact,tenso\n0,99,0.95,0.8\n", "util,sm,mem,tensor\n99,0.95,30000,0.8\n"}) {
    const ReadLog log = read_text(text);
    EXPECT_EQ(log.at(0, utilization_ratio), 0.99) << text;
    EXPECT_EQ(log.at(0, sm_active_ratio), 0.95) << text;
    EXPECT_EQ(log.at(0, tensor_active_ratio), 0.8) << text;
    EXPECT_EQ(log.at(0, memory_busy_ratio), Absence::not_read) << text;
  }
}

TEST(HandRolled, ActivitiesShareOneUnit) {
  const std::string header = "gpu_util,sm_active,tensor_active\n";
  EXPECT_EQ(read_text(header + "99,12.5,0.5\n").at(0, tensor_active_ratio), 0.005);
  EXPECT_EQ(read_text(header + "99,85,1\n").at(0, tensor_active_ratio), 0.01);
  EXPECT_EQ(read_text(header + "99,0.9,0.5\n").at(0, tensor_active_ratio), 0.5);
}

TEST(HandRolled, UsedMemoryTakesTheUnitOfTheTotal) {
  EXPECT_EQ(read_text("mem_used,mem_total\n40,80\n").at(0, memory_used_bytes), 40 * kGiB);
  EXPECT_EQ(read_text("mem_free,mem_total_gb\n40,80\n").at(0, memory_free_bytes), 40 * kGiB);
  EXPECT_EQ(read_text("mem_used,mem_total\n4000,80\n").at(0, memory_used_bytes), 4000 * kMiB);
  EXPECT_EQ(read_text("mem_used,mem_total\n4.5,81920\n").at(0, memory_used_bytes), 4.5 * kMiB);
}

TEST(HandRolled, UnmarkedMemoryBesideTheCpuIsTheHosts) {
  const ReadLog log = read_text("cpu_percent,mem_used_gb,mem_total_gb,gpu_util_pct\n50,500,512,95\n");
  EXPECT_EQ(log.at(0, memory_used_bytes), Absence::not_read);
  EXPECT_EQ(log.frames.at(0).host.metrics[HostMetric::memory_used_bytes], 500 * kGiB);
  EXPECT_HAS(log.notes, "host's memory");
  EXPECT_EQ(read_text("cpu_pct,mem_used_gb,gpu_util_pct,power_w\n50,5,95,200\n").at(0, memory_used_bytes),
            5 * kGiB);
  EXPECT_EQ(read_text("cpu_pct,vram_used_gb,gpu_util_pct\n50,5,95\n").at(0, memory_used_bytes), 5 * kGiB);
}

TEST(HandRolled, ABareTimeIsSaidToBeSeconds) {
  EXPECT_HAS(read_text("time,gpu,power_w\n0,0,1\n100,0,1\n").notes, "read as seconds");
  EXPECT_EQ(read_text("time_ms,gpu,power_w\n0,0,1\n100,0,1\n").notes, "");
}

TEST(Cards, AGpuColumnThatHoldsUtilization) {
  for (const char* rows :
       {"90,250\n94,250\n", "94,250\n94,250\n", "0.5,250\n0.94,250\n", "3%,250\n94%,250\n"}) {
    const ReadLog log = read_text(strf("gpu,power_w\n{}", rows));
    EXPECT_EQ(log.at(1, utilization_ratio), 0.94) << rows;
    EXPECT_HAS(log.notes, "Read as utilization");
  }
  std::string many = "gpu,power_w\n";
  for (int i = 0; i < 64; ++i) many += strf("{},250\n", i % 32);
  EXPECT_EQ(read_text(many).frames.at(1).gpus.size(), 32U);
}

TEST(Cards, ThatTakeTurns) {
  std::string stamped = "timestamp,gpu_util_pct\n";
  std::string steady = stamped;
  std::string pulsing = stamped;
  std::string ranked = "local_rank,gpu_util_pct\n";
  std::string bare = "gpu_util_pct,mem_used_mb\n";
  std::string looped;
  for (int i = 0; i < 8; ++i) {
    stamped += strf("10:00:0{0},95\n10:00:0{0},0\n", i);
    steady += strf("10:00:0{0},95\n10:00:0{0},94\n", i);
    pulsing += strf("10:0{0}:00,95\n10:0{0}:30,0\n", i);
    ranked += "0,95\n1,0\n";
    bare += "95,4000\n0,0\n";
    looped += "name, utilization.gpu [%]\nL4, 95 %\nL4, 0 %\n";
  }
  for (const std::string& text : {stamped, ranked, bare, looped}) {
    const ReadLog log = read_text(text);
    ASSERT_EQ(log.frames.size(), 8U) << text;
    EXPECT_EQ(log.at(7, utilization_ratio), 0.95) << text;
    EXPECT_EQ(log.card(7, 1).metrics[utilization_ratio], 0.0) << text;
  }
  EXPECT_EQ(read_text(steady).frames.size(), 16U);
  EXPECT_EQ(read_text(pulsing).frames.size(), 16U);
}

TEST(Cards, WithoutAnIndex) {
  std::string text = "timestamp, utilization.gpu\n";
  for (int i = 0; i < 12; ++i) text += strf("2026/03/14 10:00:0{}.10{}, {}\n", i / 3, i % 3, i);
  const ReadLog bursts = read_text(text);
  ASSERT_EQ(bursts.frames.size(), 4U);
  EXPECT_EQ(bursts.card(3, 2).metrics[utilization_ratio], 0.11);
  EXPECT_HAS(bursts.notes, "read as 3 cards");
  EXPECT_EQ(read_text("uuid,power_w\nGPU-b,1\nGPU-a,2\nGPU-a,3\nGPU-b,4\n").at(1, power_watts), 4.0);
}

TEST(Cards, AMissingRowDoesNotMixSweeps) {
  const ReadLog log = read_text("t,gpu,power_w\n0,1,1\n1,0,2\n1,1,3\n");
  EXPECT_EQ(log.frames.at(0).gpus.size(), 1U);
  EXPECT_EQ(log.frames.at(1).gpus.size(), 2U);
  EXPECT_EQ(read_text("t,gpu,power_w\n0,0,1\n1,0,2\n0,1,3\n1,1,4\n").frames.size(), 4U);
}

TEST(Headerless, KnownLayoutsOpenAndSaySo) {
  const ReadLog common = read_text("2026/03/14 10:00:00.000, 0, NVIDIA L4, 90, 30, 1000, 23034, 60, 65.20\n");
  EXPECT_EQ(common.at(0, memory_busy_ratio), 0.3);
  EXPECT_HAS(common.notes, "--columns timestamp,index,name,utilization.gpu,utilization.memory,memory.used,");
  const ReadLog dmon = read_text("0 200 60 - 95 40 0 0 877 1530\n0 210 61 - 96 41 0 0 877 1530\n");
  EXPECT_EQ(dmon.at(1, utilization_ratio), 0.96);
  const ReadLog units =
      read_text("1773478800, 0 %, 7990 MiB, 10 MiB, 31\n1773478801, 80 %, 3000 MiB, 5000 MiB, 55\n");
  EXPECT_EQ(units.at(1, memory_used_bytes), 5000 * kMiB);
  const ReadLog bare = read_text(
      "1773478800,0,3,40,210,30.25\n1773478801,0,100,55,1417,250.00\n1773478802,0,99,57,1395,249.10\n");
  EXPECT_EQ(bare.at(1, sm_clock_hertz), 1417e6);
  EXPECT_EQ(bare.at(1, temperature_celsius), 55.0);
}

TEST(Headerless, AnOpenChoiceGetsASuggestionThatWorks) {
  const std::string text = "2026/03/14 10:00:00, 0, 3, 1201, 40\n2026/03/14 10:00:01, 0, 100, 9004, 55\n";
  EXPECT_HAS(read_text(text).error, "--columns timestamp,index,utilization.gpu,memory.used,temperature.gpu");
  const ReadLog log =
      read_text(text, {.columns = {"timestamp", "index", "utilization.gpu", "memory.used", "-"}});
  EXPECT_EQ(log.at(1, memory_used_bytes), 9004 * kMiB);
  EXPECT_HAS(read_text(text, {.columns = {"timestamp", "power.draw"}}).error, "--columns names 2 columns");
  EXPECT_HAS(read_text(text, {.columns = {"a", "b"}}).error, "names no reading");
  EXPECT_TRUE(read_text("5 %\n90 %\n", {.columns = {"utilization.gpu"}}).error.empty());
  EXPECT_HAS(read_text("step,loss\n1,0.5\n2,0.4\n").error, "no column of its header");
}

}  // namespace
}  // namespace gpuwhy
