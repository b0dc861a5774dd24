#include <algorithm>

#include "base/format.hpp"
#include "base/text.hpp"
#include "base/waiting.hpp"
#include "cli/live.hpp"
#include "cli/program.hpp"
#include "cli/progress.hpp"
#include "cli/ps.hpp"
#include "control/orphan.hpp"
#include "diagnosis/diagnose.hpp"
#include "diagnosis/stale.hpp"
#include "diagnosis/thresholds.hpp"
#include "render/process_table.hpp"

namespace gpuwhy {
namespace {

constexpr std::int64_t kDefaultWindowNs = 30 * kNsPerSecond;
constexpr std::int64_t kIntervalNs = 500 * kNsPerMs;
constexpr std::int64_t kMostStaleDemoFrames = 60;

struct Watched {
  Frame last;
  StaleWatch watch;
  double seconds = 0;
};

Result<Watched> watch(const Arguments& arguments, SamplerOptions options, std::int64_t window_ns) {
  const bool demo = arguments.has(kDemoOption.name);
  if (window_ns > 0) {
    fast_forward_demo(arguments, window_ns, options);
    catch_stop_signals();
  }
  const std::int64_t interval_ns =
      demo ? std::max(kIntervalNs, window_ns / kMostStaleDemoFrames) : kIntervalNs;
  const GpuSelection selection = options.gpus;
  if (window_ns > 0) options.gpus = {};  // Work on any card counts.
  LiveSource source(std::move(options), {interval_ns, window_ns});
  ProgressLine progress(window_ns, window_ns > 0 && !demo);
  Watched watched;
  std::size_t frames = 0;
  for (;; ++frames) {
    const auto frame = source.next();
    if (!frame) return with_demo_hint(frame.error(), arguments);
    if (*frame == nullptr) break;
    if (const Status known = window_ns > 0 ? selection.check((*frame)->gpus) : Ok{}; !known)
      return known.error();
    watched.last = **frame;
    watched.watch.add(**frame);
    watched.seconds += to_seconds((*frame)->interval_ns);
    progress.advance((*frame)->interval_ns);
  }
  if (frames == 0) return Error{"interrupted before the first reading"};
  if (!stop_requested()) watched.seconds = to_seconds(window_ns);
  std::erase_if(watched.last.gpus, [&](const Gpu& gpu) { return !selection.includes(gpu); });
  return watched;
}

Result<Watched> recall_or_watch(const Arguments& arguments, SamplerOptions options, std::int64_t window_ns,
                                StaleRecall recall) {
  if (recall == nullptr) return watch(arguments, std::move(options), window_ns);
  SamplerOptions all_cards = options;
  all_cards.gpus = {};
  auto now = watch(arguments, std::move(all_cards), 0);
  if (!now) return now;
  if (const Status known = options.gpus.check(now->last.gpus); !known) return known.error();
  auto recalled = recall(arguments, now->last, window_ns);
  if (!recalled) return watch(arguments, std::move(options), window_ns);
  std::erase_if(now->last.gpus, [&](const Gpu& gpu) { return !options.gpus.includes(gpu); });
  return Watched{std::move(now->last), std::move(*recalled), to_seconds(window_ns)};
}

bool belongs_to(const Process& process, std::string_view users) {
  return std::ranges::any_of(split(users, ','), [&](std::string_view listed) {
    const std::string_view user = trim(listed);
    return !user.empty() && (process.user == user || (process.uid && std::to_string(*process.uid) == user));
  });
}

void tell_what_is_missing(const Frame& frame) {
  bool told_of_others = false;
  for (const Gpu& gpu : frame.gpus) {
    if (gpu.state == GpuState::suspended) continue;
    if (gpu.state != GpuState::ok) {
      tell(strf("GPU {} is {}, so its processes are unknown", gpu.index, name_of(gpu.state)));
    } else if (gpu.processes_absent == Absence::denied && !gpu.driver.empty()) {
      if (!std::exchange(told_of_others, true))
        tell("on AMD's and Intel's cards only root on the host sees every process");
    } else if (gpu.processes_absent) {
      tell(strf("GPU {} does not list its processes ({})", gpu.index, name_of(*gpu.processes_absent)));
    }
  }
}

void tell_of_window(const StaleWindow& window, bool any_stale) {
  const std::string length = format_duration(window.seconds);
  tell(strf("{} held GPU memory for {} without doing GPU work", any_stale ? "these processes" : "no process",
            length));
  if (any_stale && window.seconds < threshold::kProofSeconds)
    tell(strf("{} can fall between two steps of a healthy job; watch for longer before you act", length));
  std::vector<std::string> pids;
  for (const ProcessRow& row : window.unknown) {
    if (const std::string pid = std::to_string(row.process->pid); std::ranges::count(pids, pid) == 0)
      pids.push_back(pid);
  }
  if (!pids.empty()) tell("left out, since the driver does not say whether they worked: " + join(pids, ", "));
}

}  // namespace

Result<int> list_processes(const Arguments& arguments, StaleRecall recall) {
  const bool stale = arguments.has("--stale");
  const bool json = arguments.has("--json");
  if (arguments.has(kAgentDirOption.name) &&
      (!stale || arguments.has("--live") || arguments.has(kDemoOption.name)))
    return wrong_call("--data-dir goes with --stale, and with neither --live nor --demo");
  const auto window_ns = arguments.duration_ns("--stale", kIntervalNs);
  if (!window_ns) return window_ns.error();
  auto options = live_options(arguments);
  if (!options) return options.error();
  options->plan.metrics = diagnosis_metrics();
  options->host = false;
  KernelFolder proc(options->roots.proc);
  const auto watched = recall_or_watch(arguments, std::move(*options),
                                       stale ? window_ns->value_or(kDefaultWindowNs) : 0, recall);
  if (!watched) return watched.error();

  const Frame& frame = watched->last;
  const auto listed = [](const Gpu& gpu) {
    return !gpu.processes_absent || !gpu.processes.empty() || gpu.state == GpuState::suspended ||
           (gpu.state == GpuState::ok && !gpu.driver.empty());
  };
  if (std::ranges::none_of(frame.gpus, listed)) {
    tell_what_is_missing(frame);
    return Error{"no card's processes could be read; 'gpuwhy' shows the state of each"};
  }
  const auto user = arguments.text("--user");
  std::vector<ProcessRow> rows;
  std::vector<ProcessRow> unknown;
  for (const Gpu& gpu : frame.gpus) {
    for (const Process& process : gpu.processes) {
      if (user && !belongs_to(process, *user)) continue;
      const ProcessRow row{&gpu, &process, (stale || json) && is_orphan(process, proc)};
      const Activity activity = watched->watch.activity_of(process);
      if (!stale || activity == Activity::stale) rows.push_back(row);
      if (stale && activity == Activity::unknown) unknown.push_back(row);
    }
  }

  const auto window = stale ? std::optional(StaleWindow{watched->seconds, unknown}) : std::nullopt;
  if (!json) {
    if (frame.simulated) tell("SIMULATED: these processes are the simulated driver's");
    tell_what_is_missing(frame);
    if (window) tell_of_window(*window, !rows.empty());
    if (!window && rows.empty()) {
      tell(strf("no GPU processes{}{}", user ? " of user " + *user : "",
                std::ranges::all_of(frame.gpus, listed) ? "" : " on the other cards"));
    }
    if (rows.empty()) return 0;
  }
  const Status printed = print(json ? process_list_json(frame, rows, window)
                                    : process_table(rows, describe_terminal(Stream::out)));
  return printed ? Result<int>(0) : printed.error();
}

Command ps_command() {
  return {.name = "ps",
          .options = {{"--stale", "[=T]",
                       "watch for 30 s, or this long; list those that hold memory and do no work"},
                      {"--live", "", "with --stale: watch even if the agent's history could answer at once"},
                      kAgentDirOption,
                      {"--user", "LIST", "only these users': names or numbers", 'u'},
                      kJsonOption,
                      kGpuOption,
                      kDemoOption},
          .examples = {"gpuwhy ps", "gpuwhy ps --stale=2m --user research", "gpuwhy ps --stale --demo"},
          .run = [](const Arguments& arguments) { return list_processes(arguments, nullptr); },
          .wants_full =
              [](const Arguments& arguments) {
                return arguments.has("--stale") &&
                       (arguments.has(kAgentDirOption.name) || agent_can_help(arguments));
              }};
}

}  // namespace gpuwhy
