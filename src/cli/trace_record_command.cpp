#include <csignal>

#include "base/calendar.hpp"
#include "base/format.hpp"
#include "base/terminal.hpp"
#include "cli/live.hpp"
#include "cli/program.hpp"
#include "recorder/local_trace.hpp"
#include "recorder/readiness.hpp"
#include "recorder/remote_trace.hpp"
#include "ssh/ssh_call.hpp"

namespace gpuwhy {
namespace {

constexpr double kLeastBufferBytes = 2 * kMiB;
constexpr double kMostBufferBytes = 64 * kGiB;

// Those that a host gets too.
constexpr Option kRecordingOptions[] = {
    {"--trace", "KINDS",
     "what to record; default cuda,nvtx,metrics. cuda stands for kernels, copies, memsets, runtime, driver, "
     "sync and allocations. Also graphs (each launch as one event) and queries (calls such as cudaGetDevice)",
     't'},
    {"--cwd", "DIR", "run the command there"},
    {"--delay", "T", "start recording this long after the command starts"},
    {"--duration", "T", "record only this long; the command goes on"},
    {"--interval", "T", "the time between samples of the metrics (200ms)"},
    {"--cupti", "FILE", "use this libcupti, and search for none"},
    {"--buffer-size", "SIZE", "the most that each traced process holds for us (64MiB)"},
    {"--flush-interval", "T", "how often records leave the program, so what a crash loses (500ms)"},
    {"--gpu", "LIST", "sample the metrics of these cards only"},
    {"--demo", "[=SCENARIO]", "use a simulated GPU; with no command, a simulated training job too"},
};

Status read_settings(const Arguments& arguments, recorder::Plan& plan) {
  if (const auto list = arguments.text("--trace")) {
    const auto kinds = recorder::parse_kinds(*list);
    if (!kinds) return kinds.error();
    plan.settings.kinds = *kinds;
  }
  if (const auto text = arguments.text("--buffer-size")) {
    const auto bytes = parse_bytes(*text);
    if (!bytes || *bytes < kLeastBufferBytes || *bytes > kMostBufferBytes)
      return wrong_call(strf("--buffer-size: '{}' is not a size from 2MiB to 64GiB", *text));
    plan.settings.buffer_bytes = static_cast<std::uint64_t>(*bytes);
  }
  for (const auto& [option, least_ns, time_ns] :
       {std::tuple{"--delay", std::int64_t{0}, &plan.delay_ns},
        {"--interval", 100 * kNsPerMs, &plan.interval_ns},
        {"--flush-interval", 10 * kNsPerMs, &plan.settings.flush_ns}}) {
    const auto given = arguments.duration_ns(option, least_ns);
    if (!given) return given.error();
    *time_ns = given->value_or(*time_ns);
  }
  const auto duration_ns = arguments.duration_ns("--duration");
  if (!duration_ns) return duration_ns.error();
  plan.duration_ns = *duration_ns;
  return Ok{};
}

Result<recorder::Plan> recording_plan(Arguments arguments) {
  if (arguments.text("--demo") == "") arguments.values["--demo"] = "input_bound";
  if (arguments.operands.empty() && !arguments.has("--demo") && !arguments.has("--check")) {
    return wrong_call(
        "trace record needs a command, as in 'gpuwhy trace record -- python train.py'; or try --demo");
  }
  if (arguments.text("--output") == "-") return wrong_call("--output cannot be '-': stdout is the command's");
  if (arguments.has("--check") && arguments.has("--open"))
    return wrong_call("--check records nothing for --open to show");
  for (const std::string_view option : {kRemoteCommandOption.name, kSshTimeoutOption.name}) {
    if (arguments.has(option) && !arguments.has("--ssh")) return wrong_call(strf("{} needs --ssh", option));
  }
  auto sampler = nvidia_options(arguments);
  if (!sampler) return sampler.error();
  recorder::Plan plan{
      .command = arguments.operands,
      .output = arguments.text("--output")
                    .value_or(format_local(system_clock().wall_ns(), "gpuwhy-%Y%m%d-%H%M%S.trace")),
      .force = arguments.has("--force"),
      .folder = arguments.text("--cwd"),
      .cupti = arguments.text("--cupti"),
      .sampler = std::move(*sampler),
      .quiet = arguments.has("--quiet") || arguments.has("--json")};
  if (const Status read = read_settings(arguments, plan); !read) return read.error();
  return plan;
}

Result<recorder::RemotePlan> remote_plan(const Arguments& arguments) {
  const auto targets = parse_targets(*arguments.text("--ssh"));
  if (!targets) return targets.error();
  if (targets->size() > 1) return wrong_call("--ssh: a trace is recorded on one host at a time");
  const auto timeout_ns = arguments.duration_ns(kSshTimeoutOption.name, 100 * kNsPerMs);
  if (!timeout_ns) return timeout_ns.error();
  auto ssh = find_ssh();
  if (!ssh) return ssh.error();
  recorder::RemotePlan remote{
      {std::move(*ssh), targets->front(), timeout_ns->value_or(RemoteOptions().timeout_ns)},
      arguments.text(kRemoteCommandOption.name)};
  for (const Option& option : kRecordingOptions) {
    if (const auto value = arguments.text(option.name))
      remote.options.push_back(value->empty() ? std::string(option.name)
                                              : strf("{}={}", option.name, *value));
  }
  return remote;
}

Result<recorder::Readiness> check_here(const Arguments& arguments, const recorder::Plan& plan) {
  const auto checks = recorder::check_readiness(plan);
  recorder::Readiness readiness{.ready = recorder::all_ok(checks)};
  if (arguments.has("--json")) {
    readiness.report = recorder::checks_json(checks, arguments.has("--demo"));
  } else if (!plan.quiet) {
    readiness.report = recorder::checks_text(checks);
  } else {
    for (const recorder::Check& check : checks) {
      if (!check.ok) tell("not ready: " + check.detail);
    }
  }
  return readiness;
}

Result<int> record_trace(const Arguments& arguments) {
  std::signal(SIGCHLD, SIG_DFL);  // Left ignored by our parent, it would hide how ssh ended.
  const auto plan = recording_plan(arguments);
  if (!plan) return plan.error();
  std::optional<recorder::RemotePlan> remote;
  if (arguments.has("--ssh")) {
    auto asked = remote_plan(arguments);
    if (!asked) return asked.error();
    remote = std::move(*asked);
  }
  if (arguments.has("--check")) {
    const auto readiness = remote ? recorder::check_there(*plan, *remote, arguments.has("--json"))
                                  : check_here(arguments, *plan);
    if (!readiness) return readiness.error();
    if (const Status printed = print(readiness->report); !printed) return printed.error();
    return readiness->ready ? EXIT_SUCCESS : EXIT_FAILURE;
  }
  const auto outcome = remote ? recorder::trace_there(*plan, *remote) : recorder::trace_here(*plan);
  if (!outcome) return outcome.error();
  if (arguments.has("--json"))
    static_cast<void>(print(recorder::outcome_json(*outcome, arguments.has("--demo")), Stream::err));
  if (arguments.has("--open") && !outcome->file.empty()) recorder::open_viewer(outcome->file);
  return outcome->exit_status;
}

}  // namespace

Command trace_record_command() {
  Command command{
      .name = "trace record",
      .operands = {"-- COMMAND...", 0, SIZE_MAX, true},
      .options = {{"--output", "FILE", "the trace; default gpuwhy-DATE-TIME.trace", 'o'},
                  {"--force", "", "replace FILE if it exists; otherwise the name gets a number"},
                  {"--open", "", "show the trace in the browser afterwards"},
                  {"--check", "", "only say whether this machine, or the --ssh host, is ready"},
                  {"--ssh", "HOST",
                   "record on [user@]host, copying our tools if need be, and fetch the trace"},
                  {kRemoteCommandOption.name, "PATH", "with --ssh: use this gpuwhy there, and copy none"},
                  kSshTimeoutOption},
      .examples = {"gpuwhy trace record --demo --open", "gpuwhy trace record -o job.trace -- python train.py",
                   "gpuwhy trace record --delay 60s --duration 5s -- torchrun train.py",
                   "gpuwhy trace record --ssh ml@gpu-1 --cwd project --open -- .venv/bin/python train.py",
                   "gpuwhy trace record --ssh ml@gpu-1 --check"},
      .run = record_trace};
  command.options.insert(command.options.end(), std::begin(kRecordingOptions), std::end(kRecordingOptions));
  command.options.insert(command.options.end(), {{"--quiet", "", "tell only of trouble"},
                                                 {"--json", "", "print the outcome as JSON, on stderr"}});
  return command;
}

}  // namespace gpuwhy
