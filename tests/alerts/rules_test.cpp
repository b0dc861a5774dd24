#include <gtest/gtest.h>

#include <numeric>
#include <random>

#include "alerts/listing.hpp"
#include "base/calendar.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "diagnosis/cards.hpp"
#include "diagnosis/rolling.hpp"

namespace gpuwhy::alerts {
namespace {

using Told = std::vector<std::string>;
using enum GpuMetric;

class Rules : public ::testing::Test {
 protected:
  Rules() { frame.gpus[0].uuid = "GPU-a"; }

  void use(const config::Table& file) {
    engine.configure(read_setup(file.table("alerts")).rules);
    const Status read = file.finish();
    ASSERT_TRUE(read) << read.error().message;
  }
  void use_rule(const std::string& keys) {
    use(*config::Table::parse("[alerts]\ndefaults = false\n[[alerts.rule]]\nname = 'r'\n" + keys, "f"));
  }
  void use_examples() { use(*config::Table::load("docs/examples/alerts.toml")); }

  // Frames are 10 s apart. Gives "+rule@SECONDS" and "-rule@SECONDS", counted from the call.
  Told pass(int seconds, testing::Values<GpuMetric> values = {}) {
    if (values.size() > 0) testing::assign(frame.gpus[0].metrics, values);
    Told told;
    for (int at = 10; at <= seconds; at += 10) {
      frame.time_ns += frame.interval_ns;
      const std::vector<Diagnosis> diagnoses = rolling.add(frame);
      for (const Alert& alert :
           engine.evaluate({frame, frame.time_ns, diagnoses, {}, series, tags, paused})) {
        told.push_back(strf("{}{}@{}", alert.ended_ns ? '-' : '+', alert.rule, at));
        last = alert;
      }
    }
    return told;
  }

  Frame frame{.time_ns = *parse_moment("2026-01-05 08:00Z", 0),  // A Monday.
              .interval_ns = 10 * kNsPerSecond,
              .gpus = {testing::basic_card()}};
  RollingDiagnosis rolling;
  Engine engine;
  std::vector<SeriesSample> series;
  Pairs tags;
  bool paused = false;
  Alert last;
};

TEST_F(Rules, HeatFiresOver85AndEndsAt80) {
  use({});
  EXPECT_EQ(pass(30, {{temperature_celsius, 85.0}}), Told{});
  EXPECT_EQ(pass(30, {{temperature_celsius, 86.0}}), Told{"+gpu_hot@10"});
  EXPECT_EQ(last.evidence, "temperature_celsius is " + format_value(Unit::celsius, 86));
  EXPECT_EQ(pass(30, {{temperature_celsius, 81.0}}), Told{});
  EXPECT_EQ(pass(30, {{temperature_celsius, 80.0}}), Told{"-gpu_hot@10"});
}

TEST_F(Rules, MemoryThatIsFullOrHeldIdleFires) {
  use({});
  frame.gpus[0] = testing::holding(frame.gpus[0], {}, 100, "python --token=hunter2");
  EXPECT_EQ(pass(1900, {{memory_total_bytes, 80 * kGiB},
                        {memory_used_bytes, 79.5 * kGiB},
                        {utilization_ratio, 0.0},
                        {power_watts, 70.0}}),
            (Told{"+memory_nearly_full@70", "+memory_held_idle@1810"}));
  EXPECT_EQ(last.users, "ml: python (PID 100)");
  EXPECT_EQ(notice_body(Receiver::Type::webhook, {&last, 1}, 0).find("hunter2"), std::string::npos);
}

TEST_F(Rules, TheExampleAveragesNeedTheirWholeTenMinutes) {
  use_examples();
  EXPECT_EQ(pass(1200, {{utilization_ratio, 0.95}}), Told{});
  engine = {};
  use_examples();
  EXPECT_EQ(pass(700, {{utilization_ratio, 1.0}}), Told{"+gpu_busy@600"});
  EXPECT_EQ(pass(10, {{temperature_celsius, 86.0}}), (Told{"+gpu_hot@10", "+gpu_busy_and_hot@10"}));
  // At 59 %, the mean is under 95 % after 80 s, and under 90 % after 150 s.
  const Told ends = pass(200, {{utilization_ratio, 0.59}});
  EXPECT_EQ(ends, (Told{"-gpu_busy_and_hot@140", "-gpu_busy@150"}));
}

TEST_F(Rules, TheExampleDropToZeroCountsOnlyInTrainingHoursOnTrainingHosts) {
  use_examples();
  tags = {{"role", "train"}};
  EXPECT_EQ(pass(3600 + 600, {{utilization_ratio, 0.0}}), Told{"+training_stopped@3890"});
  EXPECT_EQ(pass(10, {{utilization_ratio, 0.5}}), Told{"-training_stopped@10"});
  EXPECT_EQ(pass(300, {{utilization_ratio, 0.0}}), Told{"+training_stopped@300"});
  frame.time_ns = *parse_moment("2026-01-05 18:00Z", 0);
  EXPECT_EQ(pass(600), Told{"-training_stopped@10"});
  frame.time_ns = *parse_moment("2026-01-06 10:00Z", 0);
  tags = {{"role", "serve"}};
  EXPECT_EQ(pass(600), Told{});
}

TEST_F(Rules, TheExampleBudgetFiresForEachProject) {
  use_examples();
  series = {{"gpuwhy_budget_used_ratio", {{"project", "a"}}, 0.5},
            {"gpuwhy_budget_used_ratio", {{"project", "b"}}, 0.91}};
  EXPECT_EQ(pass(20), Told{"+budget_nearly_spent@10"});
  EXPECT_EQ(last.where, "project b");
}

TEST_F(Rules, AnAbsentReadingIsNeitherZeroNorARecovery) {
  use_rule("when = 'utilization_ratio == 0'");
  EXPECT_EQ(pass(60, {{utilization_ratio, Absence::unsupported}}), Told{});
  EXPECT_EQ(pass(10, {{utilization_ratio, 0.0}}), Told{"+r@10"});
  EXPECT_EQ(pass(400, {{utilization_ratio, Absence::stale}}), Told{"-r@310"});
  EXPECT_EQ(last.reason, "there are no readings any more");
}

TEST_F(Rules, ABreakRestartsTheDelay) {
  use_rule("when = 'power_watts > 0.5kW'\nfor = '30s'\nclear_after = '20s'");
  EXPECT_EQ(pass(30, {{power_watts, 600.0}}), Told{});
  EXPECT_EQ(pass(10, {{power_watts, 100.0}}), Told{});
  EXPECT_EQ(pass(40, {{power_watts, 600.0}}), Told{"+r@40"});
  EXPECT_EQ(pass(40, {{power_watts, 100.0}}), Told{"-r@30"});
}

TEST_F(Rules, AnAlertOutlivesAReloadAndAReleaseButNotItsRule) {
  use_rule("when = 'temperature_celsius > 50'");
  EXPECT_EQ(pass(10), Told{"+r@10"});
  use_rule("when = 'temperature_celsius > 55'");
  EXPECT_EQ(pass(10), Told{});
  const std::vector<Gpu> cards = std::exchange(frame.gpus, {});
  paused = true;
  EXPECT_EQ(pass(900), Told{});
  frame.gpus = cards;
  paused = false;
  use({});
  EXPECT_EQ(pass(10), Told{"-r@10"});
  EXPECT_EQ(last.reason, "the rule was removed");
}

TEST_F(Rules, FiltersSeeTheCardAndItsUsers) {
  use_rule("when = 'power_watts > 1'\nmatch = {model = '*H100*', gpu = [0, 1]}\nunless = {user = 'm?'}");
  EXPECT_EQ(pass(10), Told{"+r@10"});
  frame.gpus[0] = testing::holding(frame.gpus[0]);
  EXPECT_EQ(pass(10), Told{"-r@10"});
}

TEST_F(Rules, ARestoredAlertWaitsForItsOwnersToBeNamed) {
  const std::string rule = "when = 'power_watts > 1'\nmatch = {user = 'ml'}";
  use_rule(rule);
  const Gpu unnamed = std::exchange(frame.gpus[0], testing::holding(frame.gpus[0]));
  EXPECT_EQ(pass(10), Told{"+r@10"});
  engine = {};
  use_rule(rule);
  engine.restore(last);
  frame.gpus[0] = unnamed;
  frame.interval_ns = kNsPerSecond;
  EXPECT_EQ(pass(90), Told{});  // Nine frames.
  EXPECT_EQ(pass(10), Told{"-r@10"});
}

TEST_F(Rules, OperatorsBindAsUsual) {
  const std::pair<const char*, bool> cases[] = {
      {"1 + 2 * 3 == 7", true},         {"8 / 2 / 2 == 2", true},
      {"5 - 2 - 1 == 2", true},         {"1 > 0 or 1 > 2 and 1 > 2", true},
      {"not 1 > 0 or 1 > 2", false},    {"power_watts / power_limit_watts >= 64 %", true},
      {"sm_clock_hertz > 2GHz", false}, {"fan_ratio > 0 or power_watts > 1", true},
      {"not fan_ratio > 0", false},     {"last(temperature_celsius, 1h) == 60°C", true}};
  for (const auto& [text, holds] : cases) {
    engine = {};
    use_rule(strf("when = '{}'", text));
    EXPECT_EQ(pass(10).size(), holds ? 1U : 0U) << text;
  }
}

TEST(Expressions, NameWhatIsWrong) {
  const std::pair<std::string, const char*> cases[] = {
      {"temperature_celcius > 85", "did you mean 'temperature_celsius'"},
      {"utilization_ratio > 95", "write 95% or 0.95"},
      {"power_watts > 85C", "compares"},
      {"power_watts", "is a number"},
      {"avg(power_watts) > 1", "a window"},
      {"verdict(slow)", "verdict() takes compute_bound"},
      {"power_watts > 1 && 1", "'and', 'or' or the end"},
      {"", "ends where"},
      {std::string(100, '(') + "1", "nested too deeply"}};
  for (const auto& [text, part] : cases) {
    const Result<Expression> parsed = Expression::parse(text);
    ASSERT_FALSE(parsed) << text;
    EXPECT_NE(parsed.error().message.find(part), std::string::npos) << parsed.error().message;
  }
}

TEST(Expressions, OfRandomWordsAreRefusedOrAreTruths) {
  const char* words[] = {"avg(",  "verdict(",    "idle",     "(", ")", ",",   "10m", "5%",
                         "1e999", "power_watts", "gpuwhy_x", "{", "}", "=",   "\"",  " and ",
                         " not ", ">",           "-",        "/", " ", "\xff"};
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  int accepted = 0;
  for (int i = 0; i < 3000; ++i) {
    // Words drawn by chance alone next to never parse, so these take the place of a sound rule's.
    std::vector<std::string> rule = {" not ", "avg(",        "power_watts", ",",        "10m",  ")",
                                     ">",     "power_watts", " and ",       "verdict(", "idle", ")"};
    for (auto edits = 1 + random() % 4; edits > 0; --edits) {
      const std::size_t at = random() % rule.size();
      rule[at] = random() % 3 == 0 ? "" : words[random() % std::size(words)];
    }
    const std::string text = join(rule, "");
    const Result<Expression> parsed = Expression::parse(text);
    accepted += parsed ? 1 : 0;
    EXPECT_TRUE(parsed ? parsed->terms.back().is_truth : !parsed.error().message.empty()) << text;
  }
  EXPECT_GT(accepted, 30);
}

TEST(Windows, AgreeWithTheReadingsThatTheyCover) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  constexpr std::int64_t kLengthNs = 600 * kNsPerSecond;
  MovingWindow mean(Aggregate::avg, kLengthNs);
  MovingWindow least(Aggregate::min, kLengthNs);
  std::vector<double> readings;
  for (std::int64_t second = 1; second <= 1500; ++second) {
    const double reading = readings.emplace_back(static_cast<double>(random() % 10'000) / 1e4);
    const Reading average = mean.add(reading, second * kNsPerSecond, kNsPerSecond).value();
    const Reading minimum = least.add(reading, second * kNsPerSecond, kNsPerSecond).value();
    ASSERT_EQ(static_cast<bool>(average), second >= 600);
    if (second < 610) continue;
    EXPECT_NEAR(*average, std::accumulate(readings.end() - 600, readings.end(), 0.0) / 600, 0.005);
    EXPECT_LE(*minimum, *std::min_element(readings.end() - 600, readings.end()));
    EXPECT_GE(*minimum, *std::min_element(readings.end() - 610, readings.end()));
  }
}

}  // namespace
}  // namespace gpuwhy::alerts
