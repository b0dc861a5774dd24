#include <algorithm>
#include <cmath>
#include <csignal>
#include <set>

#include "base/format.hpp"
#include "base/text.hpp"
#include "base/waiting.hpp"
#include "cli/app_metrics.hpp"
#include "cli/power_session.hpp"
#include "cli/program.hpp"
#include "cli/progress_options.hpp"
#include "diagnosis/signals.hpp"
#include "power/log_follower.hpp"
#include "power/output.hpp"

namespace gpuwhy {
namespace {

struct TuneRequest {
  power::SweepOptions sweep;
  std::vector<power::Limit> limits;
  int steps = 8;
  std::int64_t settle_ns = 0;
  std::int64_t window_ns = 0;
  std::unique_ptr<power::ThroughputSource> source;
};

class ServerThroughput final : public power::ThroughputSource {
 public:
  explicit ServerThroughput(HttpUrl url) : url_(std::move(url)) {}
  Status begin() override {
    watcher_.emplace(url_);
    return Ok{};
  }
  Result<Throughput> end() override {
    std::vector<std::string> notes;
    const auto result = watcher_->finish(notes);
    if (result && result->per_second.value_or(0) > 0) return *result;
    return Error{notes.empty() ? "the server of --app-metrics finished no work during a window"
                               : notes.front()};
  }

 private:
  HttpUrl url_;
  std::optional<AppWatcher> watcher_;
};

Status read_measure(const Arguments& arguments, TuneRequest& request) {
  const auto log = arguments.text("--log");
  const auto proxy = arguments.text("--proxy");
  if (std::ranges::count(std::array{log.has_value(), proxy.has_value(), arguments.has("--app-metrics")},
                         true) > 1)
    return wrong_call("give only one of --log, --app-metrics and --proxy");
  if (const auto meter = progress_meter(arguments); !meter) return meter.error();
  if (!log && arguments.has("--progress")) return wrong_call("--progress needs --log FILE");
  const auto url = app_metrics_url(arguments);
  if (!url) return url.error();
  if ((log || *url) && arguments.has("--demo"))
    return wrong_call("--demo has no job for --log or --app-metrics");
  if (*url) request.source = std::make_unique<ServerThroughput>(**url);
  if (log) {
    auto source = power::follow_log(*log, [&arguments] { return progress_meter(arguments); });
    if (!source) return source.error();
    request.source = std::move(*source);
  }
  std::vector<std::string> names;
  for (std::size_t at = 0; at < power::kProxyCount; ++at) {
    names.emplace_back(info_of(static_cast<power::Proxy>(at)).name);
    if (names.back() == proxy) request.sweep.proxy = static_cast<power::Proxy>(at);
  }
  if (proxy && !request.sweep.proxy) return wrong_call("--proxy is one of " + join(names, ", "));
  return Ok{};
}

Result<TuneRequest> read_tune_request(const Arguments& arguments) {
  TuneRequest request;
  std::string slowdown = arguments.text("--max-slowdown").value_or("5%");
  const bool in_percent = slowdown.ends_with('%');
  if (in_percent) slowdown.pop_back();
  const double number = parse_double(slowdown).value_or(-1);
  request.sweep.max_slowdown = in_percent || number >= 1 ? number / 100 : number;
  if (request.sweep.max_slowdown < 0 || request.sweep.max_slowdown >= 1)
    return wrong_call("--max-slowdown is a part of the speed below 100%, such as 5% or 0.05");
  const std::uint64_t steps = parse_unsigned(arguments.text("--steps").value_or("8")).value_or(0);
  if (steps < 2 || steps > 100) return wrong_call("--steps is a whole number from 2 to 100");
  request.steps = static_cast<int>(steps);
  if (const auto list = arguments.text("--limits")) {
    for (const std::string_view text : split(*list, ',')) {
      const auto limit = power::parse_limit(text);
      if (!limit) return wrong_call(strf("--limits: '{}' {}", text, limit.error().message));
      request.limits.push_back(*limit);
    }
  }
  const auto settle = arguments.duration_ns("--settle", 0);
  if (!settle) return settle.error();
  const auto window = arguments.duration_ns("--window", 200 * kNsPerMs);
  if (!window) return window.error();
  request.settle_ns = settle->value_or(5 * kNsPerSecond);
  request.window_ns = window->value_or(15 * kNsPerSecond);
  if (const Status read = read_measure(arguments, request); !read) return read.error();
  return request;
}

// Whose work a card does, as far as that tells one job from another.
std::string tenant_of(const Gpu& gpu) {
  const auto holders = holders_of(gpu);
  return holders.empty() ? "" : holders.front()->user + ' ' + group_key_of(holders.front()->owner);
}

Result<std::vector<power::Card>> cards_to_tune(const PowerSession& session, bool named) {
  std::vector<power::Card> cards;
  std::set<std::string> tenants;
  for (power::Card& card : session.cards_to_change()) {
    const auto gpu = std::ranges::find(session.frame().gpus, card.index, &Gpu::index);
    const Reading utilization = gpu->metrics[GpuMetric::utilization_ratio];
    if (!named && !utilization.at_least(power::kWorkingUtilization)) continue;
    if (!card.obstacle.empty()) return Error{strf("GPU {} {}", card.index, card.obstacle)};
    if (utilization.below(power::kWorkingUtilization))
      return Error{strf("GPU {} is idle; start the job first, and let it reach its steady pace", card.index)};
    if (!cards.empty() && card.name != cards.front().name)
      return Error{"the working cards are of different models; choose those of one job with --gpu"};
    if (const std::string tenant = tenant_of(*gpu); !named && !tenant.empty()) tenants.insert(tenant);
    if (tenants.size() > 1)
      return Error{"the working cards run several users' or jobs' work; choose those of one job with --gpu"};
    cards.push_back(std::move(card));
  }
  if (cards.empty())
    return Error{"no card is working; start the job first, and let it reach its steady pace"};
  return cards;
}

Result<power::Plan> plan_at(const std::vector<power::Card>& cards, double watts) {
  const power::Rule rule{.limit = {watts, false}};
  return power::plan_limits(cards, {&rule, 1});
}

// Unless it is told to, it never goes above the present limit, which a power supply may depend on.
Status choose_limits(const std::vector<power::Card>& cards, bool apply, TuneRequest& request) {
  std::vector<double>& limits = request.sweep.limits_watts;
  double top = HUGE_VAL;
  for (const power::Card& card : cards) top = std::min(top, *card.limit_watts);
  request.sweep.search = request.limits.empty();
  if (request.sweep.search) limits = power::steps_between(top, *cards.front().min_watts, request.steps);
  for (const power::Limit& limit : request.limits) limits.push_back(limit.watts_for(cards.front()));
  std::ranges::sort(limits, std::greater());
  limits.erase(std::ranges::unique(limits).begin(), limits.end());
  if (limits.size() < 2)
    return Error{
        strf("there is only {} to try; name more with --limits", power::format_watts(limits.front()))};
  for (const double watts : limits) {
    if (const auto plan = plan_at(cards, watts); !plan) return plan.error();
  }
  if (limits.front() > top || power::same_limit(limits.front(), top)) return Ok{};
  const std::string unmeasured =
      strf("the slowdown would be measured against {}, not the present {}; add that to --limits",
           power::format_watts(limits.front()), power::format_watts(top));
  if (apply) return Error{"--apply cannot keep within --max-slowdown: " + unmeasured};
  tell(unmeasured);
  return Ok{};
}

std::string describe_sweep(const std::vector<power::Card>& cards, const TuneRequest& request) {
  std::vector<std::string> limits;
  limits.reserve(request.sweep.limits_watts.size());
  for (const double watts : request.sweep.limits_watts) limits.push_back(strf("{:g}", watts));
  const double seconds = to_seconds(request.settle_ns + request.window_ns);
  return strf("{} W on GPU {}, for {} each and at most {} in all", join(limits, ", "),
              power::index_list(cards), format_duration(seconds),
              format_duration(seconds * static_cast<double>(most_tries(request.sweep))));
}

std::string tune_plan_json(const std::vector<power::Card>& cards, const TuneRequest& request,
                           bool simulated) {
  JsonWriter json;
  json.begin_object();
  json.key("schema").integer(1);
  json.key("simulated").boolean(simulated);
  json.key("dry_run").boolean(true);
  power::write_card_names(json, cards);
  json.key("limits_watts").begin_array();
  for (const double watts : request.sweep.limits_watts) json.number(watts);
  json.end_array();
  json.end_object();
  return json.take_line();
}

Result<power::Tuning> run_sweep(PowerSession& session, power::Changer& changer, const TuneRequest& request,
                                const std::vector<power::Card>& cards, bool apply) {
  std::vector<int> indices;
  indices.reserve(cards.size());
  for (const power::Card& card : cards) indices.push_back(card.index);
  power::WorkMeter meter(session.sampler(), session.demo(), indices, request.source.get());
  bool rolled_back = false;
  const auto set = [&](double watts, const char* reason) -> Status {
    auto plan = plan_at(cards, watts);
    if (!plan) return plan.error();
    Status status = changer.apply(*plan, reason);
    rolled_back = !status;
    return status;
  };
  auto curve = power::sweep(request.sweep, [&](double watts) -> Result<power::Measurement> {
    if (const Status done = set(watts, "power tune"); !done) return Error{done.error().message};
    if (!session.demo()) tell("trying " + power::format_watts(watts));
    return meter.measure(request.settle_ns, request.window_ns);
  });
  const bool keep = curve && apply && curve->steady();
  Status status = curve ? Status(Ok{}) : curve.error();
  if (keep) status = set(curve->points[curve->best].limit_watts, "power tune --apply");
  if (rolled_back) return status.error();
  const Status ended = keep && status ? changer.keep() : changer.restore("power tune ended");
  if (!status)
    return Error{status.error().message + "; " +
                 (ended ? "the limits are as they were" : ended.error().message)};
  if (!ended) return ended.error();
  return power::Tuning{cards, std::move(*curve), keep, session.frame().simulated};
}

Result<int> tune_power(const Arguments& arguments) {
  auto request = read_tune_request(arguments);
  if (!request) return request.error();
  const auto opened = PowerSession::open(arguments, power::work_metrics(), "power_sweep");
  if (!opened) return opened.error();
  PowerSession& session = **opened;
  const auto changer =
      arguments.has("--dry-run") ? Result<power::Changer*>(nullptr) : session.lock("power tune");
  if (!changer) return changer.error();
  const auto cards = cards_to_tune(session, arguments.has("--gpu"));
  if (!cards) return cards.error();
  if (const Status chosen = choose_limits(*cards, arguments.has("--apply"), *request); !chosen)
    return chosen.error();
  if (*changer == nullptr) {
    const bool simulated = session.frame().simulated;
    if (arguments.has("--json")) return print_and_succeed(tune_plan_json(*cards, *request, simulated));
    return print_and_succeed(strf("{}Would try {}.\nDry run: nothing was changed.\n",
                                  simulated ? "SIMULATED\n" : "", describe_sweep(*cards, *request)));
  }

  catch_stop_signals();
  std::signal(SIGPIPE, SIG_IGN);  // Progress into a closed pipe must not end us with a limit on trial.
  if (!session.demo())
    tell(strf("will try {}; Ctrl-C puts the limits back", describe_sweep(*cards, *request)));
  const auto tuning = run_sweep(session, **changer, *request, *cards, arguments.has("--apply"));
  session.tell_notes();
  if (!tuning) return tuning.error();
  if (tuning->applied) warn_of_forgetting(*cards);
  auto printed = print_and_succeed(
      arguments.has("--json") ? tuning_json(*tuning) : tuning_text(*tuning, describe_terminal(Stream::out)));
  if (arguments.has("--apply") && !tuning->applied)
    return Error{"the job was not steady, so no limit was applied"};
  return printed;
}

}  // namespace

Command power_tune_command() {
  return {.name = "power tune",
          .options = {{"--max-slowdown", "PART", "the most speed that the job may lose; 5% by default"},
                      {"--apply", "", "keep the best limit; otherwise the old one is put back"},
                      {"--steps", "N",
                       "how many limits to try, from the present one to the lowest; 8 by default"},
                      {"--limits", "LIST", "try exactly these, such as 600W,75%,300W"},
                      {"--settle", "T", "the wait after each change; 5s by default"},
                      {"--window", "T", "how long to measure each limit; 15s by default"},
                      kAppMetricsOption,
                      {"--log", "FILE",
                       "take throughput from the job's output in this file: tqdm, or --progress"},
                      kProgressOption,
                      kProgressUnitOption,
                      kProgressTotalOption,
                      {"--proxy", "NAME", "judge speed by tensor, fp32, fp16, fp64, bandwidth or clock"},
                      kDryRunOption,
                      kJsonOption,
                      kGpuOption,
                      kDemoOption},
          .examples = {"gpuwhy power tune --demo", "sudo gpuwhy power tune --gpu 0-3 --max-slowdown 3%",
                       "sudo gpuwhy power tune --app-metrics localhost:8000/metrics --apply",
                       "sudo gpuwhy power tune --log slurm-4242.out --window 1m"},
          .run = tune_power};
}

}  // namespace gpuwhy
