#include "power/plan.hpp"

#include <algorithm>
#include <cmath>

#include "base/format.hpp"
#include "base/text.hpp"

namespace gpuwhy::power {
namespace {

constexpr double kMostWatts = 1e6;

Error obstructed(const Card& card) { return {strf("GPU {} {}", card.index, card.obstacle)}; }

// From 0 to 1 the favoured cards rise to their default limits, and from 1 to 2 the others.
double watts_at(double level, const Card& card, Sharing sharing) {
  const double part = sharing == Sharing::busy && !card.in_use ? level - 1 : level;
  const double top = std::clamp(*card.default_watts, *card.min_watts, *card.max_watts);
  return std::clamp(std::floor(part * top), *card.min_watts, top);
}

}  // namespace

double Limit::watts_for(const Card& card) const {
  if (!of_default) return std::round(number * 1000) / 1000;
  return number == 1 ? *card.default_watts : std::round(number * *card.default_watts);
}

Result<Limit> parse_limit(std::string_view text) {
  const std::string lower = to_lower(trim(text));
  if (lower == "default") return Limit{};
  const std::size_t unit_at = std::min(lower.find_first_of("kw%"), lower.size());
  const std::string unit = lower.substr(unit_at);
  const auto number = parse_double(lower.substr(0, unit_at));
  if (number && *number > 0 && *number <= kMostWatts) {
    if (unit == "%") return Limit{*number / 100, true};
    if (unit.empty() || unit == "w") return Limit{*number, false};
    if (unit == "kw") return Limit{*number * 1000, false};
  }
  return wrong_call(
      "is not a power limit; write watts (300W, 2.4kW), a part of the default limit (70%) or 'default'");
}

bool Rule::covers(const Card& card) const {
  return card.is_in(gpus) && to_lower(card.name).find(to_lower(model)) != std::string::npos;
}

Result<Plan> plan_limits(std::span<const Card> cards, std::span<const Rule> rules) {
  Plan plan;
  for (const Card& card : cards) {
    const auto rule =
        std::find_if(rules.rbegin(), rules.rend(), [&](const Rule& r) { return r.covers(card); });
    if (rule == rules.rend()) continue;
    if (!card.obstacle.empty()) return obstructed(card);
    const double watts = rule->limit.watts_for(card);
    if (watts < *card.min_watts || watts > *card.max_watts) {
      return Error{strf("{} is outside the range of GPU {} ({}), {} to {}", format_watts(watts), card.index,
                        card.name, format_watts(card.min_watts), format_watts(card.max_watts))};
    }
    plan.push_back({card, watts});
  }
  return plan;
}

double unreadable_watts(std::span<const Card> cards) {
  double watts = 0;
  for (const Card& card : cards) watts = std::max(watts, card.max_watts.value_or(0));
  return watts;
}

double budget_watts(std::span<const Card> cards, const Budget& budget) {
  if (!budget.total.of_default) return budget.total.number;
  double defaults = 0;
  double known = 0;
  for (const Card& card : cards) {
    if (!card.readable) continue;
    defaults += card.default_watts.value_or(0);
    ++known;
  }
  return budget.total.number * defaults / std::max(known, 1.0) * static_cast<double>(cards.size());
}

Result<Plan> plan_budget(std::span<const Card> all, const Budget& budget) {
  std::vector<Card> cards;
  for (const Card& card : all) {
    if (!card.readable) continue;
    if (!card.obstacle.empty()) return obstructed(card);
    cards.push_back(card);
  }
  if (cards.empty()) return all.empty() ? Result<Plan>(Plan{}) : obstructed(all.front());
  const auto unreadable = static_cast<double>(all.size() - cards.size());
  const double total = budget_watts(all, budget);
  const double shared = total - unreadable * unreadable_watts(cards);
  const auto sum_at = [&](double level) {
    double sum = 0;
    for (const Card& card : cards) sum += watts_at(level, card, budget.sharing);
    return sum;
  };
  if (sum_at(0) > total) {
    return Error{strf("a budget of {} is too small: the lowest limits of {} add up to {}",
                      format_watts(total), count_of(cards.size(), "card"), format_watts(sum_at(0)))};
  }
  double fits = 0;
  double too_high = 3;
  for (int round = 0; round < 50; ++round) {
    const double level = (fits + too_high) / 2;
    (sum_at(level) <= shared ? fits : too_high) = level;
  }
  Plan plan;
  for (const Card& card : cards) plan.push_back({card, watts_at(fits, card, budget.sharing)});
  return plan;
}

}  // namespace gpuwhy::power
