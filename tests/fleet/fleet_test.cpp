#include <gtest/gtest.h>

#include "fleet/jobs.hpp"

namespace gpuwhy::fleet {
namespace {

TEST(PromQl, TextStaysText) {
  EXPECT_EQ(Matchers().one_of("a", {"x\"}\\\n"}).select("m"), R"(m{a="x\"}\\\x0a"})");
  EXPECT_EQ(Matchers().one_of("a", {".*", "b|c"}).select("m"), R"(m{a=~"\\.\\*|b\\|c"})");
  for (const char* name : {"", "1a", "__name__", "a=\"", "a b"}) EXPECT_FALSE(is_label_name(name)) << name;
}

TEST(StoreAnswer, KeepsOnlyNumbersAndWholeAnswers) {
  const std::string whole =
      R"({"data": {"result": [{"values": [[1.5, "2"], [3, "NaN"]], "metric": {"value": "7"}},
      {"metric": {}, "value": [1, "+Inf"]}]}, "status": "success"})";
  const StoreAnswer answer = parse_store_answer(whole).value_or(StoreAnswer());
  ASSERT_EQ(answer.lines.size(), 1U);
  ASSERT_EQ(answer.lines[0].points.size(), 1U);
  EXPECT_EQ(answer.lines[0].points[0].time_ms, 1500);
  EXPECT_EQ(answer.lines[0].value(), 2);
  EXPECT_EQ(answer.lines[0].label("value"), "7");
  for (std::size_t size = 0; size < whole.size(); ++size)
    EXPECT_FALSE(parse_store_answer(whole.substr(0, size)));
  EXPECT_FALSE(parse_store_answer(R"({"status": "success"})"));
  EXPECT_FALSE(parse_store_answer(std::string(1000, '[') + std::string(1000, ']')));
}

TEST(Jobs, NumberedPodsAreOneGang) {
  const auto names =
      listed_names({"pod:a/llm-master-0", "pod:a/llm-worker-0", "pod:a/index-0-x7k2p", "pod:a/index-1-b4c9z",
                    "pod:b/llm-0", "pod:a/run-2024", "pod:a/run-2025", "x-0", "x-1", "pod:12345"});
  const std::map<std::string, std::string> ganged{{"pod:a/llm-master-0", "pod:a/llm-*"},
                                                  {"pod:a/llm-worker-0", "pod:a/llm-*"},
                                                  {"pod:a/index-0-x7k2p", "pod:a/index-*"},
                                                  {"pod:a/index-1-b4c9z", "pod:a/index-*"}};
  ASSERT_EQ(names.size(), 10U);
  for (const auto& [own, listed] : names) EXPECT_EQ(listed, ganged.contains(own) ? ganged.at(own) : own);
}

TEST(Jobs, ALoneProcessIsToldByItsName) {
  for (const char* name : {"python:42", "ollama.service:7", "a:b:1"})
    EXPECT_TRUE(is_lone_process(name)) << name;
  for (const char* name :
       {"slurm:42", "user:1000", "docker:123456789012", "pod:12345678", "42", "python:", ""})
    EXPECT_FALSE(is_lone_process(name)) << name;
}

std::string straggler_when(const std::function<bool(int, int)>& is_slow) {
  std::vector<NodeView> nodes(64);
  for (int node = 0; node < 64; ++node) {
    nodes[node].node.name = "n" + std::to_string(node);
    for (int index = 0; index < 8; ++index) {
      Card& card = nodes[node].cards[index];
      card.gpu.index = index;
      card.holders = {{.workload = "slurm:1", .share = 1}};
      card.gpu.metrics.set(GpuMetric::utilization_ratio, 0.99 - index * 0.002);
      card.gpu.metrics.set(GpuMetric::sm_clock_hertz, is_slow(node, index) ? 1.1e9 : 1.9e9 - node * 1e6);
    }
  }
  const std::string message = find_jobs(nodes).at(0).straggler.value_or(Straggler()).message;
  return message.substr(0, message.find(" holds"));
}

TEST(Jobs, TheStragglerIsACardOrANode) {
  EXPECT_EQ(straggler_when([](int node, int index) { return node == 17 && index == 3; }), "GPU 3 of n17");
  EXPECT_EQ(straggler_when([](int node, int) { return node == 40; }), "n40");
  EXPECT_EQ(straggler_when([](int, int) { return false; }), "");
  EXPECT_EQ(straggler_when([](int node, int) { return node % 2 == 0; }), "");
}

}  // namespace
}  // namespace gpuwhy::fleet
