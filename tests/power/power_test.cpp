#include <gtest/gtest.h>

#include <cmath>
#include <map>
#include <random>

#include "base/calendar.hpp"
#include "power/changer.hpp"
#include "power/profiles.hpp"
#include "power/sweep.hpp"
#include "support/temp_folder.hpp"

namespace gpuwhy::power {
namespace {

using Watts = std::vector<double>;

Card card(int index, double min_watts = 200, double default_watts = 700, bool in_use = true) {
  return {.index = index,
          .uuid = "GPU-" + std::to_string(index),
          .name = default_watts == 700 ? "NVIDIA H100" : "Tesla T4",
          .limit_watts = default_watts,
          .default_watts = default_watts,
          .min_watts = min_watts,
          .max_watts = default_watts,
          .in_use = in_use};
}

Watts watts_of(const Result<Plan>& plan) {
  Watts watts;
  if (!plan) ADD_FAILURE() << plan.error().message;
  for (const Change& change : plan ? *plan : Plan{}) watts.push_back(change.to_watts);
  return watts;
}

TEST(PowerLimit, ReadsWattsAndPartsOfTheDefault) {
  const std::map<std::string, double> cases{{"300W", 300},     {"300", 300}, {" 0.45 kW", 450},
                                            {"212.5w", 212.5}, {"70%", 490}, {"33.3 %", 233},
                                            {"Default", 700}};
  for (const auto& [text, watts] : cases) EXPECT_EQ(parse_limit(text)->watts_for(card(0)), watts) << text;
  for (const char* text : {"", "W", "0", "-5W", "nan", "1e99", "300Wh", "70%%", "300mW", "3,5kW"})
    EXPECT_FALSE(parse_limit(text)) << text;
}

TEST(PowerBudget, FavoursCardsInUseOnlyWhenAsked) {
  const std::vector cards{card(0), card(1, 200, 700, false), card(2), card(3, 60, 70)};
  EXPECT_EQ(watts_of(plan_budget(cards, {{1260, false}})), (Watts{400, 400, 400, 60}));
  EXPECT_EQ(watts_of(plan_budget(cards, {{1260, false}, Sharing::busy})), (Watts{500, 200, 500, 60}));
  EXPECT_EQ(watts_of(plan_budget(cards, {{1870, false}, Sharing::busy})), (Watts{700, 400, 700, 70}));
  EXPECT_EQ(watts_of(plan_budget(cards, {{9000, false}})), (Watts{700, 700, 700, 70}));
  EXPECT_EQ(plan_budget(cards, {{659, false}}).error().message,
            "a budget of 659 W is too small: the lowest limits of 4 cards add up to 660 W");
}

TEST(PowerBudget, KeepsRoomForACardThatDoesNotAnswer) {
  const Card lost{.index = 2, .readable = false, .obstacle = "is lost"};
  const std::vector cards{card(0), card(1), lost};
  EXPECT_EQ(watts_of(plan_budget(cards, {{1500, false}})), (Watts{400, 400}));
  EXPECT_EQ(watts_of(plan_budget(cards, {{0.8, true}})), (Watts{490, 490}));
  EXPECT_EQ(watts_of(plan_budget(cards, {{900, false}})), (Watts{200, 200}));
  EXPECT_EQ(plan_budget(std::vector{lost}, {{900, false}}).error().message, "GPU 2 is lost");

  const Card integrated{.index = 3, .obstacle = "has no power limit that can be set", .of_nvml = false};
  const Settings settings = read_settings(
      *config::Table::parse("power = {profile = 'a', profiles = {a = {budget = '1.5kW'}}}", "f"));
  EXPECT_EQ(watts_of(settings.plan(std::vector{card(0), card(1), lost, integrated}, "n", 0)),
            (Watts{400, 400}));
}

TEST(PowerBudget, IsNeverExceededAndHardlyWasted) {
  std::mt19937 random(7);
  const auto below = [&](unsigned bound) { return static_cast<double>(random() % bound); };
  for (int round = 0; round < 500; ++round) {
    std::vector<Card> cards;
    double lowest = 0;
    double highest = 0;
    for (int index = 0, count = 1 + round % 16; index < count; ++index) {
      const double min_watts = 50 + below(600) / 2;
      const double default_watts = min_watts + below(700);
      cards.push_back(card(index, min_watts, default_watts, below(2) == 0));
      lowest += min_watts;
      highest += default_watts;
    }
    const double total = lowest + below(6000);
    const auto plan = plan_budget(cards, {{total, false}, static_cast<Sharing>(round % 2)});
    ASSERT_EQ(plan->size(), cards.size());
    double sum = 0;
    for (const Change& change : *plan) {
      sum += change.to_watts;
      ASSERT_GE(change.to_watts, *change.card.min_watts);
      ASSERT_LE(change.to_watts, *change.card.default_watts);
    }
    ASSERT_LE(sum, total);
    ASSERT_GE(sum, std::min(total, highest) - static_cast<double>(cards.size()));
  }
}

TEST(PowerProfiles, FollowTheClockTheHostAndTheModel) {
  const auto file = config::Table::parse(R"(
    [power.profiles.peak]
    schedule = "Mon-Fri 09:00-18:00"
    time_zone = "Europe/Berlin"
    hosts = "gpu-a*"
    cards = [{model = "h100", limit = "70%"}, {gpus = [1], limit = 300}]
    [power.profiles.by_hand]
    limit = "90%")",
                                         "f");
  const Settings settings = read_settings(*file);
  ASSERT_TRUE(file->finish());
  const std::vector cards{card(0), card(1), card(2, 60, 70)};
  const auto at = [&](const char* host, const char* time) {
    return watts_of(settings.plan(cards, host, *parse_moment(time, 0)));
  };
  EXPECT_EQ(at("gpu-a7", "2026-03-27T08:00Z"), (Watts{490, 300}));
  EXPECT_EQ(at("gpu-a7", "2026-03-27T07:59Z"), (Watts{700, 700}));
  EXPECT_EQ(at("gpu-a7", "2026-03-30T07:00Z"), (Watts{490, 300}));  // Summer time has begun.
  EXPECT_EQ(at("gpu-b1", "2026-03-27T08:00Z"), Watts{});
}

TEST(PowerProfiles, AFaultHasItsLine) {
  for (const char* text : {"[power.profiles.a]\nlimit = 'lots'", "[power]\nprofile = 'none'",
                           "\n[power.profiles.a]\nlimit = '70%'\nbudget = '3kW'", "\n[power.profiles.a]"}) {
    const auto file = config::Table::parse(text, "f");
    read_settings(*file);
    const Status read = file->finish();
    ASSERT_FALSE(read) << text;
    EXPECT_TRUE(read.error().message.starts_with("f, line 2: ")) << read.error().message;
  }
}

struct Killed : std::exception {};

// Cards whose driver can refuse, or take the process with it, at any call.
struct FakeDriver final : LimitDriver {
  Result<double> read_watts(const Card& card) override {
    if (const Status alive = count_call(); !alive) return alive.error();
    return watts[card.index];
  }
  Status write_watts(const Card& card, double to) override {
    if (Status alive = count_call(); !alive) return alive;
    watts[card.index] = to;
    highest_sum = std::max(highest_sum, watts[0] + watts[1] + watts[2]);
    return count_call();
  }
  Status count_call() {
    if (++calls != fatal_call) return Ok{};
    if (kills) throw Killed{};
    return Error{"refused"};
  }

  Watts watts{300, 700, 500};
  double highest_sum = 0;
  int calls = 0;
  int fatal_call = 0;
  bool kills = false;
};

class PowerChanger : public testing::Test {
 protected:
  Changer start(FakeDriver& driver) const {
    Changer changer(std::move(*StateFolder::lock(folder_.path(), "test", 0)), driver, cards_, true);
    EXPECT_TRUE(changer.recover());
    return changer;
  }
  Status set(Changer& changer, const Watts& to) const {
    Plan plan{{cards_[0], to[0]}, {cards_[1], to[1]}, {cards_[2], to[2]}};
    return changer.apply(plan, "test");
  }

  TempFolder folder_;
  std::vector<Card> cards_{card(0), card(1), card(2)};
};

TEST_F(PowerChanger, AFailureOrADeathAtAnyCallLeavesTheOldLimitsAndKeepsTheBudget) {
  for (const bool kills : {false, true}) {
    int fatal_call = 0;
    for (bool finished = false; !finished;) {
      FakeDriver driver;
      driver.fatal_call = ++fatal_call;
      driver.kills = kills;
      try {
        Changer changer = start(driver);
        finished = set(changer, {600, 400, 500}) && set(changer, {700, 200, 600});
      } catch (const Killed&) {
        finished = false;
      }
      ASSERT_EQ(finished, driver.calls < fatal_call) << "a failure went unnoticed at call " << fatal_call;
      ASSERT_TRUE(!finished || driver.watts == (Watts{700, 200, 600}));
      driver.fatal_call = 0;
      if (kills || finished) start(driver);
      ASSERT_EQ(driver.watts, (Watts{300, 700, 500})) << fatal_call;
      ASSERT_LE(driver.highest_sum, 1500) << fatal_call;
      ASSERT_FALSE(has_saved_limits(folder_.path()));
    }
    EXPECT_GT(fatal_call, 15);
  }
}

TEST_F(PowerChanger, ACardOutOfReachIsPutBackOnceItReturns) {
  FakeDriver driver;
  {
    Changer changer = start(driver);
    ASSERT_TRUE(set(changer, {250, 250, 250}));
  }
  cards_[1].readable = false;
  start(driver);
  EXPECT_EQ(driver.watts, (Watts{300, 250, 500}));
  cards_[1].readable = true;
  start(driver);
  EXPECT_EQ(driver.watts, (Watts{300, 700, 500}));
}

Result<Curve> sweep_of(const std::function<double(double)>& speed_at, double most_draw = 600) {
  return sweep({steps_between(600, 150, 10)}, [&](double watts) -> Result<Measurement> {
    return Measurement{.cards = {CardWork{}},
                       .power_watts = std::min(watts, most_draw),
                       .throughput = Throughput{.per_second = speed_at(watts)}};
  });
}

TEST(PowerSweep, LooksBetweenStepsAndSparesTheJobTheLowestOnes) {
  const auto curve = sweep_of([](double watts) { return std::min(1.0, std::sqrt(watts / 460)); });
  EXPECT_EQ(curve->points[curve->best].limit_watts, 425);
  EXPECT_EQ(curve->points.back().limit_watts, 250);
  EXPECT_TRUE(curve->steady());
}

TEST(PowerSweep, KeepsALimitThatNeverBinds) {
  EXPECT_EQ(sweep_of([](double) { return 1; }, 140)->best, 0U);
}

TEST(PowerSweep, IgnoresALuckyPointBelowASlowOneAndNoticesDrift) {
  double pace = 1;
  const auto curve =
      sweep_of([&](double watts) { return (pace *= 1.004) * (watts < 530 && watts > 470 ? 0.8 : 1); });
  EXPECT_EQ(curve->points[curve->best].limit_watts, 538);
  EXPECT_FALSE(curve->steady());
}

}  // namespace
}  // namespace gpuwhy::power
