#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/bytes.hpp"
#include "base/format.hpp"
#include "base/output_file.hpp"
#include "base/shell_words.hpp"
#include "base/text.hpp"
#include "cli/app_metrics.hpp"
#include "cli/live.hpp"
#include "cli/program.hpp"
#include "cli/progress_options.hpp"
#include "cli/reporting.hpp"
#include "job/monitor.hpp"
#include "job/published_meter.hpp"
#include "job/step_listener.hpp"
#include "job/supervisor.hpp"

namespace gpuwhy {
namespace {

constexpr std::int64_t kReportPatienceNs = 30 * kNsPerSecond;  // For a disk that hangs.
constexpr std::int64_t kDemoJobNs = 60 * kNsPerSecond;
constexpr double kDemoItemsPerSecond = 2.4;

struct Plan {
  Arguments arguments;  // Less the files that cannot be written.
  JobLogOptions log;
  MonitorOptions monitor;
  std::optional<HttpUrl> app_url;
  std::unique_ptr<ProgressMeter> meter;
};

Result<std::unique_ptr<ProgressMeter>> meter_from(const Arguments& arguments) {
  auto meter = progress_meter(arguments);
  if (!meter || !arguments.has("--no-progress")) return meter;
  if (arguments.has("--progress")) return wrong_call("--progress does not go with --no-progress");
  return std::unique_ptr<ProgressMeter>();
}

Result<Plan> plan_from(Arguments arguments) {
  if (arguments.text(kDemoOption.name) == "") arguments.values.find(kDemoOption.name)->second = "input_bound";
  if (arguments.operands.empty() && !arguments.has(kDemoOption.name))
    return wrong_call(
        "run needs a command, as in 'gpuwhy run -- python train.py'; or try 'gpuwhy run --demo'");
  auto sampler = live_options(arguments);
  if (!sampler) return sampler.error();
  sampler->jobs = true;
  sampler->tell_slow_start = nullptr;  // Nothing waits for it.
  const auto interval_ns = arguments.duration_ns("--interval", 100 * kNsPerMs);
  if (!interval_ns) return interval_ns.error();
  const auto flops = arguments.positive_number("--flops-per-item");
  if (!flops) return flops.error();
  const auto app_url = app_metrics_url(arguments);
  if (!app_url) return app_url.error();
  auto meter = meter_from(arguments);
  if (!meter) return meter.error();

  // The job's own words may rightly name the same files.
  if (const Status apart = check_outputs_apart({.values = arguments.values}); !apart) return apart.error();
  for (const char* option : {"--output", "--report", "--html"}) {
    const auto path = arguments.text(option);
    const Status usable = path ? check_output_file(*path, arguments.has("--force")) : Ok{};
    if (usable) continue;
    if (arguments.operands.empty()) return usable.error();
    tell(strf("{}; the job runs without {}", usable.error().message, option));
    arguments.values.erase(option);
  }
  return Plan{.arguments = arguments,
              .log = {.command = shell_line(arguments.operands),
                      .named_cards = name_job_cards(sampler->gpus, environment("CUDA_VISIBLE_DEVICES")),
                      .recording = arguments.text("--output"),
                      .force = arguments.has("--force"),
                      .flops_per_item = *flops ? Reading(**flops) : Reading()},
              .monitor = {std::move(*sampler), *interval_ns, !arguments.has("--json")},
              .app_url = *app_url,
              .meter = publishing(std::move(*meter))};
}

// A server's own account comes before its output, unless the user has said how to read that.
void report(const Plan& plan, JobLog& log, Ending ending, std::optional<AppWatcher>& app) {
  const bool by_pattern = plan.arguments.has("--progress");
  if (by_pattern && !ending.throughput) {
    ending.notes.emplace_back("--progress found no number in the job's output.");
  } else if (by_pattern && !ending.throughput->per_second) {
    ending.notes.emplace_back(
        "--progress-total needs two counts, printed some time apart. Python holds its output back in a pipe "
        "unless PYTHONUNBUFFERED=1.");
  }
  if (auto served = app ? app->finish(ending.notes) : std::nullopt) {
    if (by_pattern && ending.throughput) {
      served->unit = ending.throughput->unit;
      served->source = ending.throughput->source;
      served->per_second = ending.throughput->per_second;
    }
    ending.throughput = std::move(served);
  }
  ReportInput input = log.finish(std::move(ending));
  if (!plan.arguments.operands.empty() && !plan.arguments.has("--json"))
    static_cast<void>(print("\n", Stream::err));
  if (const Status emitted = emit_report(std::move(input), plan.arguments, Stream::err); !emitted)
    tell(emitted.error().message);
}

// The exit status that a shell would give, if the job could not be started.
std::optional<int> start_job(Supervisor& supervisor, const Plan& plan) {
  const std::vector<std::string>& command = plan.arguments.operands;
  const auto error = supervisor.start(command, plan.meter.get());
  return error ? std::optional(tell_not_started(command.front(), *error)) : std::nullopt;
}

Result<int> run_live(const Plan& plan) {
  Supervisor supervisor;
  const auto monitor = HelperProcess::start("gpuwhy-monitor", [&](Channel& channel) {
    setsid();
    if (!channel.receive(true)) return;
    std::optional<AppWatcher> app;
    if (plan.app_url) app.emplace(*plan.app_url);
    JobLog log(plan.log);
    auto ending = monitor_job(plan.monitor, log, channel);
    if (!ending) return;
    report(plan, log, std::move(*ending), app);
    channel.send("reported");
  });
  const StepListener steps;
  if (const auto status = start_job(supervisor, plan)) return *status;
  if (monitor) monitor->channel().send("started");
  Ending ending = supervisor.wait();
  steps.collect(ending, !plan.arguments.has("--progress"));
  ByteWriter writer;
  writer(ending);
  if (!monitor || !monitor->channel().send(writer.bytes()) ||
      !supervisor.receive(monitor->channel(), system_clock().steady_ns() + kReportPatienceNs)) {
    tell("there is no report: the process that watched the job did not finish it");
  }
  return ending.exit_status;
}

Status simulate(const Plan& plan, JobLog& log) {
  SamplerOptions options = plan.monitor.sampler;
  fast_forward_demo(plan.arguments, kDemoJobNs, options);
  LiveSource source(std::move(options), {plan.monitor.interval_ns.value_or(kNsPerSecond), kDemoJobNs});
  for (;;) {
    const auto frame = source.next();
    if (!frame) return frame.error();
    if (*frame == nullptr) return Ok{};
    log.add(**frame, [](const Process& /*process*/) { return true; });
  }
}

Result<int> run_demo(Plan& plan) {
  const bool has_command = !plan.arguments.operands.empty();
  if (!has_command) plan.log.command = "python train.py";
  plan.log.named_cards.by = kDemoOption.name;
  plan.log.named_cards.selection = plan.monitor.sampler.gpus;
  std::optional<Supervisor> supervisor;
  if (has_command) supervisor.emplace();
  JobLog log(plan.log);
  if (const Status simulated = simulate(plan, log); !simulated) return simulated.error();

  std::optional<AppWatcher> app;
  if (plan.app_url) app.emplace(*plan.app_url);
  Ending ending{.seconds = to_seconds(kDemoJobNs),
                .throughput = Throughput{
                    .unit = "it", .source = "the simulated job", .per_second = kDemoItemsPerSecond}};
  if (supervisor) {
    const StepListener steps;
    if (const auto status = start_job(*supervisor, plan)) return *status;
    ending = supervisor->wait();
    steps.collect(ending, !plan.arguments.has("--progress"));
    ending.notes.emplace_back("The command really ran, but the cards' figures are a simulated minute.");
  }
  report(plan, log, ending, app);
  return ending.exit_status;
}

Result<int> run(const Arguments& arguments) {
  if (const auto project = arguments.text("--project")) {
    if (trim(*project).empty()) return wrong_call("--project needs a name");
    setenv("GPUWHY_PROJECT", project->c_str(), 1);
  }
  auto plan = plan_from(arguments);
  if (!plan) return plan.error();
  return arguments.has(kDemoOption.name) ? run_demo(*plan) : run_live(*plan);
}

}  // namespace

Command run_command() {
  Command command{
      .name = "run",
      .operands = {"-- COMMAND...", 0, SIZE_MAX, true},
      .options = {{"--output", "FILE", "keep a recording, for explain, history and diff", 'o'},
                  {"--interval", "T", "the time between samples; by default it grows from 200ms to 1s"},
                  kProgressOption,
                  kProgressUnitOption,
                  kProgressTotalOption,
                  {"--no-progress", "", "do not read the output: the job gets stdout and stderr themselves"},
                  {"--project", "NAME", "the project that 'gpuwhy usage' charges; sets GPUWHY_PROJECT"},
                  kAppMetricsOption,
                  kGpuOption,
                  kDemoOption},
      .examples = {"gpuwhy run -- python train.py", "gpuwhy run -o before.gpuwhy -- torchrun train.py",
                   "gpuwhy run --progress '([0-9.]+) tok/s' --progress-unit tokens -- ./train.sh",
                   "gpuwhy run --demo"},
      .run = run};
  std::ranges::copy(report_options(), std::back_inserter(command.options));
  return command;
}

}  // namespace gpuwhy
