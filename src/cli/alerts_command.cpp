#include "agent/client.hpp"
#include "alerts/listing.hpp"
#include "alerts/listing_text.hpp"
#include "alerts/replay.hpp"
#include "base/format.hpp"
#include "base/safe_text.hpp"
#include "cli/inputs.hpp"
#include "cli/live.hpp"
#include "cli/program.hpp"

namespace gpuwhy {
namespace {

constexpr std::int64_t kAlertsDemoNs = 120 * kNsPerSecond;

struct AlertSettings {
  alerts::Setup setup;
  health::Settings health;
  alerts::Pairs tags;
};

// The other sections of the file are the agent's to judge.
Result<AlertSettings> read_alert_settings(const Arguments& arguments) {
  const auto path = arguments.text("--config");
  const auto file = path ? config::Table::load(*path) : config::Table();
  if (!file) return file.error();
  const config::Table alerts = file->table("alerts");
  const config::Table health = file->table("health");
  health.ignore("kernel_log");
  AlertSettings settings{alerts::read_setup(alerts), health::read_settings(health), file->text_map("tags")};
  for (const config::Table& table : {alerts, health}) {
    if (Status read = table.finish(); !read) return read.error();
  }
  if (path && !alerts.present()) tell(strf("{} has no [alerts], so only the default rules apply", *path));
  return settings;
}

bool names_a_past(const Arguments& arguments) { return arguments.has("--since") || arguments.has("--until"); }

Result<Input> input_to_replay(const Arguments& arguments) {
  if (!arguments.operands.empty()) return open_input(arguments.operands.front(), arguments);
  if (!arguments.has(kDemoOption.name)) return open_agent_input(arguments);
  const auto duration = arguments.duration_ns("--duration", kNsPerSecond);
  if (!duration) return duration.error();
  const std::int64_t duration_ns = duration->value_or(kAlertsDemoNs);
  Arguments demo = arguments;
  if (std::string& scenario = demo.values["--demo"]; scenario.empty()) scenario = "sick";
  auto options = live_options(demo);
  if (!options) return options.error();
  options->plan.xids = true;
  fast_forward_demo(demo, duration_ns, *options);
  const Schedule schedule{std::max(5 * kNsPerSecond, duration_ns / 2000), duration_ns};
  return Input{.frames = std::make_unique<LiveSource>(std::move(*options), schedule)};
}

Result<std::string> replayed_listing(const Arguments& arguments) {
  auto settings = read_alert_settings(arguments);
  if (!settings) return settings.error();
  const auto input = input_to_replay(arguments);
  if (!input) return input.error();
  alerts::Replay replay;
  replay.engine.configure(std::move(settings->setup.rules));
  if (Status ran = replay.run(*input->frames, settings->health, settings->tags); !ran) return ran.error();
  for (const std::string& note : input->frames->notes()) tell(note);
  return alerts::listing_json(replay.engine, replay.resolved, {}, replay.end_ns, replay.simulated);
}

Result<std::string> agents_listing(const Arguments& arguments) {
  const auto socket = agent::locate_agent(arguments.text(kAgentDirOption.name));
  if (!socket) return with_demo_hint(socket.error(), arguments);
  return agent::ask_agent(*socket, "/api/v1/alerts");
}

Result<int> send_test_notices(const Arguments& arguments) {
  const auto settings = read_alert_settings(arguments);
  if (!settings) return settings.error();
  if (settings->setup.receivers.empty()) return Error{"there is no [[alerts.receiver]] to send to"};
  int status = 0;
  for (const alerts::Receiver& receiver : settings->setup.receivers) {
    const std::string error = alerts::send_test(receiver, settings->tags);
    if (!error.empty()) status = 1;
    const Status printed =
        print(strf("{}: {}\n", receiver.name, error.empty() ? "delivered" : printable(error)));
    if (!printed) return printed.error();
  }
  return status;
}

Status check_alerts_call(const Arguments& arguments) {
  const bool file = !arguments.operands.empty();
  const bool demo = arguments.has(kDemoOption.name);
  if (arguments.has("--send-test")) {
    if (arguments.has("--config") && !file && arguments.values.size() == 2) return Ok{};
    return wrong_call("--send-test takes --config FILE, and nothing else");
  }
  if (file && demo) return wrong_call("--demo does not go with a FILE");
  if (arguments.has("--duration") && !demo) return wrong_call("--duration needs --demo");
  if (arguments.has(kAgentDirOption.name) && (file || demo))
    return wrong_call("--data-dir finds an agent, and does not go with a FILE or --demo");
  const bool past = names_a_past(arguments) && !demo;
  for (const Option& option : input_options()) {
    if (arguments.has(option.name) && !file && !past) return wrong_call(strf("{} needs a FILE", option.name));
  }
  for (const char* option : {"--config", "--gpu"}) {
    if (arguments.has(option) && !file && !demo && !past)
      return wrong_call(
          strf("{} needs a FILE, --since or --demo; a running agent has its own rules and cards", option));
  }
  return Ok{};
}

Result<int> list_alerts(const Arguments& arguments) {
  if (const Status called = check_alerts_call(arguments); !called) return called.error();
  if (arguments.has("--send-test")) return send_test_notices(arguments);
  const bool replays =
      !arguments.operands.empty() || arguments.has(kDemoOption.name) || names_a_past(arguments);
  Result<std::string> text = replays ? replayed_listing(arguments) : agents_listing(arguments);
  if (text && !arguments.has(kJsonOption.name))
    text = alerts::listing_text(*text, arguments.has("--rules"), describe_terminal(Stream::out));
  const Status printed = text ? print(*text) : text.error();
  return printed ? Result<int>(0) : printed.error();
}

}  // namespace

Command alerts_command() {
  Command command{.name = "alerts",
                  .operands = {"[FILE]", 0, 1},
                  .options = {{"--rules", "", "also list the rules, and what each sees"},
                              {"--config", "FILE",
                               "try these rules on a FILE, the agent's past or --demo; nothing is sent"},
                              {"--send-test", "", "send a test notice to each receiver of --config"},
                              kAgentDirOption,
                              kJsonOption,
                              kGpuOption,
                              kDemoOption,
                              {"--duration", "T", "with --demo, how much simulated time passes (2m)"}},
                  .examples = {"gpuwhy alerts", "gpuwhy alerts --demo --rules",
                               "gpuwhy alerts last-night.gpuwhy --config gpuwhy.toml",
                               "gpuwhy alerts --since 2d --config gpuwhy.toml",
                               "gpuwhy alerts --config gpuwhy.toml --send-test"},
                  .run = list_alerts};
  const std::vector<Option> more = input_options();
  command.options.insert(command.options.end(), more.begin(), more.end());
  return command;
}

}  // namespace gpuwhy
