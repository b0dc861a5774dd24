// power show, set and reset.
#include <algorithm>
#include <array>

#include "base/format.hpp"
#include "base/text.hpp"
#include "base/waiting.hpp"
#include "cli/power_change.hpp"
#include "cli/power_session.hpp"
#include "cli/program.hpp"
#include "power/output.hpp"
#include "power/profiles.hpp"

namespace gpuwhy {
namespace {

constexpr std::size_t kShownChanges = 10;
constexpr Option kReasonOption{"--reason", "TEXT", "what the log says of this change"};

Result<int> show_power(const Arguments& arguments) {
  const auto opened = PowerSession::open(arguments, {});
  if (!opened) return opened.error();
  PowerSession& session = **opened;
  if (power::has_saved_limits(session.folder())) {
    if (const auto locked = session.lock("power show", 0); !locked)
      tell("some limits are only on trial, or were left by an interrupted command: " +
           locked.error().message);
  }
  const auto changes = power::latest_changes(session.folder(), kShownChanges);
  if (!changes) tell(changes.error().message);
  const power::Overview overview{session.chosen_cards(),
                                 changes ? *changes : std::vector<power::LoggedChange>(),
                                 session.frame().simulated};
  if (!arguments.has("--json"))
    return print_and_succeed(overview_text(overview, describe_terminal(Stream::out)));
  JsonWriter json;
  json.begin_object();
  write_overview_fields(json, overview);
  json.end_object();
  return print_and_succeed(json.take_line());
}

// "300W" or "0,1=300W".
Result<power::Rule> parse_rule(std::string_view text) {
  power::Rule rule;
  if (const std::size_t equals = text.find('='); equals != text.npos) {
    const auto gpus = GpuSelection::parse(text.substr(0, equals));
    if (!gpus) return gpus.error();
    rule.gpus = *gpus;
    text.remove_prefix(equals + 1);
  }
  const auto limit = power::parse_limit(text);
  if (!limit) return wrong_call(strf("'{}' {}", text, limit.error().message));
  rule.limit = *limit;
  return rule;
}

Result<power::Profile> named_profile(const std::string& name, const Arguments& arguments) {
  const std::string path = arguments.text("--config").value_or("/etc/gpuwhy/gpuwhy.toml");
  const auto file = config::Table::load(path);
  if (!file) return file.error();
  const power::Settings settings = power::read_settings(*file);
  if (const Status read = file->table("power").finish(); !read) return read.error();
  if (const power::Profile* profile = settings.find(name)) return *profile;
  std::vector<std::string> names;
  names.reserve(settings.profiles.size());
  for (const power::Profile& profile : settings.profiles) names.push_back(profile.name);
  return Error{strf("{} has no power profile '{}'; it has {}", path, name,
                    names.empty() ? "none" : join(names, ", "))};
}

Result<power::Profile> wanted_limits(const Arguments& arguments) {
  const auto budget = arguments.text("--budget");
  const auto name = arguments.text("--profile");
  if (std::ranges::count(std::array{budget.has_value(), name.has_value(), !arguments.operands.empty()},
                         true) != 1)
    return wrong_call("power set needs one of these: a limit such as 300W or 70%, --budget, or --profile");
  const std::string share = arguments.text("--share").value_or("even");
  if ((arguments.has("--share") && !budget) || (share != "even" && share != "busy"))
    return wrong_call("--share goes with --budget, and is 'even' or 'busy'");
  if (name) return named_profile(*name, arguments);
  power::Profile profile;
  if (budget) {
    const auto total = power::parse_limit(*budget);
    if (!total) return wrong_call(strf("--budget '{}' {}", *budget, total.error().message));
    profile.budget = {*total, share == "busy" ? power::Sharing::busy : power::Sharing::even};
  }
  for (const std::string& operand : arguments.operands) {
    auto rule = parse_rule(operand);
    if (!rule) return rule.error();
    profile.rules.push_back(std::move(*rule));
  }
  return profile;
}

// For a refusal that only some of the cards have caused.
std::string hint_at_the_others(const power::Profile& wanted, std::vector<power::Card> cards) {
  std::erase_if(cards, [](const power::Card& card) { return !card.obstacle.empty(); });
  const auto plan = wanted.plan(cards);
  return plan && !plan->empty() ? strf(". For the others, add --gpu {}", power::index_list(cards)) : "";
}

Result<power::Plan> plan_for(const power::Profile& wanted, const PowerSession& session, bool is_reset) {
  std::vector<power::Card> cards = session.cards_to_change();
  // A card that has no limit to set has none to reset.
  const auto fixed = [](const power::Card& card) { return card.min_watts.is(Absence::unsupported); };
  if (is_reset && !std::ranges::all_of(cards, fixed)) std::erase_if(cards, fixed);
  for (const power::Rule& rule : wanted.rules) {
    // One profile serves machines of many sizes, so only typed cards must exist.
    const Status known = wanted.name.empty() ? rule.gpus.check(session.frame().gpus) : Ok{};
    if (!known) return known.error();
  }
  auto plan = wanted.plan(cards);
  if (!plan) return Error{plan.error().message + "; nothing was changed" + hint_at_the_others(wanted, cards)};
  if (plan->empty()) return Error{"that covers none of the chosen cards; nothing was changed"};
  if (!wanted.budget) return plan;
  double most_watts = 0;
  for (const power::Card& card : cards) {
    if (card.readable) continue;
    most_watts += power::unreadable_watts(cards);
    tell(strf("GPU {} {} and may draw up to {}, so the others share that much less", card.index,
              card.obstacle, power::format_watts(power::unreadable_watts(cards))));
  }
  for (const power::Change& change : *plan) most_watts += change.to_watts;
  if (most_watts > power::budget_watts(cards, *wanted.budget) + 0.5) {
    tell(strf("the budget may be exceeded: even at the lowest limits the cards may draw {}",
              power::format_watts(most_watts)));
  }
  return plan;
}

Status carry_out(power::Plan& plan, PowerSession& session, const std::string& reason) {
  const auto changer = session.lock(reason);
  if (!changer) return changer.error();
  catch_stop_signals();
  Status status = (*changer)->apply(plan, reason);
  if (status) status = (*changer)->keep();
  session.tell_notes();
  std::vector<power::Card> lowered;
  for (const power::Change& change : plan) {
    if (!power::same_limit(change.to_watts, *change.card.default_watts)) lowered.push_back(change.card);
  }
  if (status) warn_of_forgetting(lowered);
  return status;
}

Result<power::Outcome> outcome_of(const Arguments& arguments, const power::Profile& wanted, bool is_reset) {
  const auto opened = PowerSession::open(arguments, {});
  if (!opened) return opened.error();
  PowerSession& session = **opened;
  auto plan = plan_for(wanted, session, is_reset);
  if (!plan) return plan.error();
  power::Outcome outcome{std::move(*plan), arguments.has("--dry-run"), session.frame().simulated};
  if (outcome.dry_run) {
    for (power::Change& change : outcome.plan) {
      const auto now = session.driver().read_watts(change.card);
      change.from_watts = now ? *now : change.card.limit_watts;
    }
  } else {
    const std::string usual = is_reset              ? "power reset"
                              : wanted.name.empty() ? "power set"
                                                    : "profile " + wanted.name;
    const Status done = carry_out(outcome.plan, session, arguments.text("--reason").value_or(usual));
    if (!done) return done.error();
  }
  return outcome;
}

Result<int> change_limits(const Arguments& arguments, const power::Profile& wanted, bool is_reset) {
  const auto outcome = outcome_of(arguments, wanted, is_reset);
  if (!outcome) return outcome.error();
  return print_and_succeed(arguments.has("--json") ? outcome_json(*outcome)
                                                   : outcome_text(*outcome, describe_terminal(Stream::out)));
}

Result<int> set_power(const Arguments& arguments) {
  const auto wanted = wanted_limits(arguments);
  return wanted ? change_limits(arguments, *wanted, false) : wanted.error();
}

Result<int> reset_power(const Arguments& arguments) {
  return change_limits(arguments, {.rules = {power::Rule{}}}, true);
}

}  // namespace

Status set_limits_quietly(const Arguments& arguments) {
  const auto wanted = wanted_limits(arguments);
  const auto outcome = wanted ? outcome_of(arguments, *wanted, false) : wanted.error();
  return outcome ? Status(Ok{}) : outcome.error();
}

Command power_show_command() {
  return {.name = "power show",
          .options = {kJsonOption, kGpuOption, kDemoOption},
          .examples = {"gpuwhy power show", "gpuwhy power show --demo"},
          .run = show_power};
}

Command power_set_command() {
  return {.name = "power set",
          .operands = {"[[CARDS=]LIMIT...]", 0, SIZE_MAX},
          .options = {{"--budget", "POWER", "share this much, such as 4kW or 80%, among the cards"},
                      {"--share", "HOW",
                       "with --budget: even (the default), or busy, which favours cards in use"},
                      {"--profile", "NAME", "use this profile of the config file"},
                      {"--config", "FILE", "with --profile; /etc/gpuwhy/gpuwhy.toml by default"},
                      kReasonOption,
                      kDryRunOption,
                      kJsonOption,
                      kGpuOption,
                      kDemoOption},
          .examples = {"sudo gpuwhy power set 300W --gpu 0,1", "gpuwhy power set 70% --dry-run",
                       "sudo gpuwhy power set 0-3=500W 4-7=default", "gpuwhy power set --budget 4kW --demo",
                       "sudo gpuwhy power set --profile night"},
          .run = set_power};
}

Command power_reset_command() {
  return {.name = "power reset",
          .options = {kReasonOption, kDryRunOption, kJsonOption, kGpuOption, kDemoOption},
          .examples = {"sudo gpuwhy power reset", "sudo gpuwhy power reset --gpu 3"},
          .run = reset_power};
}

}  // namespace gpuwhy
