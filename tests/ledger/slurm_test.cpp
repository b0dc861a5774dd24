#include <gtest/gtest.h>

#include "base/text.hpp"
#include "sources/slurm/assignment.hpp"
#include "sources/slurm/texts.hpp"
#include "support/temp_folder.hpp"

namespace gpuwhy::slurm {
namespace {

using Numbers = std::set<std::size_t>;
using Words = std::vector<std::string>;

// The driver's card 0 is /dev/nvidia2, 1 is /dev/nvidia0 and 2 is /dev/nvidia1.
std::vector<Gpu> shuffled_cards() {
  return {{.index = 0, .minor_number = 2}, {.index = 1, .minor_number = 0}, {.index = 2, .minor_number = 1}};
}

std::optional<int> card_given(std::string_view gres_conf, std::size_t number) {
  std::vector<Gpu> cards = shuffled_cards();
  const bool placed =
      assign_jobs({read_gres_conf(gres_conf, "gpu07"), {{"42", {"ann", "physics", {number}}}}}, cards);
  const auto card = std::ranges::find_if(cards, [](const Gpu& gpu) { return !gpu.allocations.empty(); });
  EXPECT_EQ(placed, card != cards.end());
  return placed ? std::optional(card->index) : std::nullopt;
}

TEST(Slurm, ItsNumbersFollowGresConf) {
  EXPECT_EQ(card_given("Name=gpu File=/dev/nvidia[0-2]", 0), 1);
  EXPECT_EQ(card_given("name=gpu file=/dev/nvidia[1-2] # File=/dev/nvidia0\r\n", 1), 0);
  EXPECT_EQ(card_given("NodeName=gpu[01-06] Name=gpu File=/dev/nvidia0\nNodeName=gpu[07-09] Name=gpu \\\n "
                       "File=/dev/nvidia1",
                       0),
            2);
  EXPECT_EQ(card_given("AutoDetect=nvml", 0), 0);
  EXPECT_EQ(card_given("AutoDetect=nvml\nName=gpu File=/dev/nvidia[1-2]", 1), 2);
  EXPECT_EQ(card_given("AutoDetect=nvidia", 0), 1);
  EXPECT_EQ(card_given("AutoDetect=nvml\nNodeName=gpu07 AutoDetect=off Name=gpu File=/dev/nvidia[0-2]", 0),
            1);
  EXPECT_EQ(card_given("", 0), std::nullopt);
  EXPECT_EQ(card_given("Name=gpu File=/dev/vfio/11", 0), std::nullopt);
}

TEST(Slurm, InstancesStandInTheirCardsPlace) {
  std::vector<Gpu> cards = shuffled_cards();
  cards[1].instances.resize(2);
  EXPECT_TRUE(
      assign_jobs({read_gres_conf("AutoDetect=nvml", "n"), {{"42", {"ann", "physics", {2, 3}}}}}, cards));
  EXPECT_TRUE(cards[1].allocations.empty() && cards[1].instances[0].allocations.empty());
  EXPECT_EQ(cards[1].instances[1].allocations.at(0).account, "physics");
  EXPECT_EQ(cards[2].allocations.at(0).owner.slurm_job, "42");
}

TEST(Slurm, ReadsListsAndResources) {
  EXPECT_EQ(expand_list("a[08-10],r[1,3]n[1-2],b"),
            (Words{"a08", "a09", "a10", "r1n1", "r1n2", "r3n1", "r3n2", "b"}));
  EXPECT_EQ(expand_list("a[0-18446744073709551615]").size(), 100'000U);
  EXPECT_EQ(gpus_in("gpu:a100:3(IDX:0,2-3),nic:1(IDX:1),gpu:t4:0(IDX:N/A)"), (Numbers{0, 2, 3}));
  EXPECT_EQ(gpus_in("shard:2(0/4,2/4)"), Numbers{1});
  EXPECT_EQ(gpus_of_job("JobId=8 ArrayJobId=7\n  Nodes=n2 GRES=gpu:1(IDX:0)\n\nJobId=7\n  NumNodes=3\n"
                        "  Nodes=n1 GRES=gpu:1(IDX:1)\n  Nodes=n[2-3] CPU_IDs=0 GRES=gpu:1(IDX:5)\n",
                        "7", "n2"),
            Numbers{5});
}

TEST(Slurm, TheQueueIsReadOnlyForAGpuThatNoKnownJobExplains) {
  const TempFolder spool;
  std::string used = "0";
  std::string ended;
  bool down = false;
  int queue_reads = 0;
  JobFinder finder(
      [&](const Words& words) -> Result<std::string> {
        const std::string line = join(words, " ");
        if (down) return Error{"Unable to contact slurm controller"};
        if (line.ends_with("config")) return "SlurmdSpoolDir = " + spool.path();
        if (line.ends_with("node n")) return "NodeName=n GresUsed=gpu:1(IDX:" + used + ")";
        if (line.ends_with("--nodelist=n")) {
          ++queue_reads;
          return std::string("1\n2\n");
        }
        const std::string id(1, line.back());
        if (id == ended) return Error{"slurm_load_jobs error: Invalid job id specified"};
        if (words[0] == "squeue") return id + (id == "1" ? "|1" : "|1_7") + "|1769860800|ann|(null)\n";
        return "JobId=" + id + "\n Nodes=n GRES=gpu:1(IDX:" + (id == "1" ? "0" : "1") + ")\n";
      },
      {.node = "n", .gres_conf = spool.path("none")});
  spool.write("n_1.4294967291", "");
  ASSERT_TRUE(finder.check());
  EXPECT_EQ(finder.found().jobs.at("1").account, "");
  EXPECT_FALSE(*finder.follow_steps());
  EXPECT_EQ(queue_reads, 0);
  used = "0-1";
  ASSERT_TRUE(finder.check());
  ASSERT_TRUE(finder.check());
  EXPECT_EQ(queue_reads, 1);
  EXPECT_EQ(finder.found().jobs.at("1").alias, "");
  EXPECT_EQ(finder.found().jobs.at("2").alias, "1_7");
  spool.remove("n_1.4294967291");
  EXPECT_TRUE(*finder.follow_steps());
  EXPECT_TRUE(finder.found().jobs.contains("1"));
  ended = "1";
  for (int i = 0; i < 3; ++i) ASSERT_TRUE(finder.follow_steps());
  EXPECT_FALSE(finder.found().jobs.contains("1"));
  down = true;
  EXPECT_FALSE(finder.check());
  EXPECT_EQ(finder.found().jobs.at("2").gpus, Numbers{1});
}

}  // namespace
}  // namespace gpuwhy::slurm
