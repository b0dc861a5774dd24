#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/format.hpp"
#include "base/text.hpp"
#include "cli/live.hpp"
#include "cli/program.hpp"
#include "control/signal_process.hpp"
#include "render/process_table.hpp"

namespace gpuwhy {
namespace {

constexpr std::int64_t kDefaultGraceNs = 10 * kNsPerSecond;
constexpr std::int64_t kPatienceAfterKillNs = 15 * kNsPerSecond;  // Unmapping a large process takes seconds.
constexpr std::int64_t kPatienceForDriverNs = 3 * kNsPerSecond;
constexpr std::int64_t kPollNs = 200 * kNsPerMs;

Result<Frame> sample(Sampler& sampler) { return sampler.sample().value_or(Error{"interrupted"}); }

std::vector<ProcessRow> rows_of(const Frame& frame, std::uint32_t pid) {
  std::vector<ProcessRow> rows;
  for (const Gpu& gpu : frame.gpus) {
    for (const Process& process : gpu.processes) {
      if (process.pid == pid) rows.push_back({&gpu, &process});
    }
  }
  return rows;
}

Error not_listed(const Frame& frame, std::uint32_t pid) {
  const bool complete =
      std::ranges::none_of(frame.gpus, [](const Gpu& gpu) { return gpu.processes_absent.has_value(); });
  return {strf("process {} is not on any GPU{}; 'gpuwhy ps' lists those that are", pid,
               complete ? "" : " that can be read")};
}

Status ask(std::uint32_t pid) {
  if (isatty(STDIN_FILENO) == 0)
    return Error{
        strf("will not end process {} without asking, and there is no terminal to ask on; add --yes", pid)};
  if (Status asked = print(strf("End process {}? [y/N] ", pid), Stream::err); !asked) return asked;
  std::string answer;
  for (char c = 0; read(STDIN_FILENO, &c, 1) == 1 && c != '\n';) answer += c;
  answer = to_lower(trim(answer));
  if (answer == "y" || answer == "yes") return Ok{};
  return Error{strf("process {} was left running", pid)};
}

// Gives the name of the last signal that it took.
Result<std::string> end(const GuardedProcess& process, std::uint32_t pid, std::int64_t grace_ns) {
  const auto exits_within = [&](std::int64_t ns) {
    return process.wait_for_exit(system_clock().steady_ns() + ns);
  };
  if (const Status sent = process.send(SIGTERM); !sent) return sent.error();
  if (exits_within(grace_ns)) return std::string("TERM");
  tell(strf("process {} still runs {} after TERM; sending KILL", pid, format_duration(to_seconds(grace_ns))));
  if (const Status sent = process.send(SIGKILL); !sent)
    return exits_within(0) ? Result<std::string>(std::string("TERM")) : sent.error();
  if (exits_within(kPatienceAfterKillNs)) return std::string("KILL");
  return Error{
      strf("process {} outlives KILL, so it is stuck in the kernel or the driver; read 'dmesg'", pid)};
}

// Where the card's own memory is closed to us under MIG, its instances may still tell.
Reading used_bytes(const Gpu& gpu) {
  const Reading whole = gpu.metrics[GpuMetric::memory_used_bytes];
  if (whole || gpu.instances.empty()) return whole;
  double sum = 0;
  for (const Gpu& instance : gpu.instances) {
    const Reading part = used_bytes(instance);
    if (!part) return part;
    sum += *part;
  }
  return sum;
}

std::string describe_freed(const Gpu& before, const Frame& after, std::uint32_t pid) {
  const auto gpu = std::ranges::find(after.gpus, before.index, &Gpu::index);
  const Reading was = used_bytes(before);
  const Reading now = gpu == after.gpus.end() ? Absence::lost : used_bytes(*gpu);
  if (!was || !now) return strf("GPU {}: the memory freed cannot be measured\n", before.index);
  const bool listed = std::ranges::count(gpu->processes, pid, &Process::pid) > 0;
  return strf(
      "GPU {}: {} freed, {} still in use{}\n", before.index,
      *was > *now ? format_bytes(*was - *now) : "nothing", format_bytes(*now),
      listed ? "; the driver still lists the process, so a child of it may hold the device open" : "");
}

// The driver can take a moment to release what a process held.
Frame sample_once_released(Sampler& sampler, std::uint32_t pid) {
  const std::int64_t deadline_ns = system_clock().steady_ns() + kPatienceForDriverNs;
  while (true) {
    auto frame = sample(sampler);
    if (!frame) return {};
    const std::int64_t now_ns = system_clock().steady_ns();
    if (rows_of(*frame, pid).empty() || now_ns >= deadline_ns) return std::move(*frame);
    system_clock().sleep_until(now_ns + kPollNs);
  }
}

Result<int> run(const Arguments& arguments) {
  const auto number = parse_unsigned(arguments.operands.front());
  if (!number || *number == 0 || *number > INT32_MAX)
    return wrong_call(strf("'{}' is not a PID; 'gpuwhy ps' lists them", arguments.operands.front()));
  const auto pid = static_cast<std::uint32_t>(*number);
  const auto grace_ns = arguments.duration_ns("--grace", 0);
  if (!grace_ns) return grace_ns.error();
  auto options = live_options(arguments);
  if (!options) return options.error();
  options->plan.metrics = {GpuMetric::utilization_ratio, GpuMetric::memory_used_bytes};
  const SignalOptions signal_options{.force = arguments.has("--force"), .roots = options->roots};
  Sampler sampler(std::move(*options));

  const auto first = sample(sampler);
  if (!first) return Error{first.error().message + " ('gpuwhy ps --demo' works without a GPU)"};
  const auto rows = rows_of(*first, pid);
  if (rows.empty()) return not_listed(*first, pid);
  if (first->simulated) tell("SIMULATED: the cards and their memory are the simulated driver's");
  if (const Status shown = print(process_table(rows, describe_terminal(Stream::out))); !shown)
    return shown.error();
  const auto process = GuardedProcess::open(*rows.front().process, signal_options);
  if (!process) return process.error();
  if (const Status agreed = arguments.has("--yes") ? Ok{} : ask(pid); !agreed) return agreed.error();

  // The question may have stood for a long time.
  const auto before = arguments.has("--yes") ? first : sample(sampler);
  if (!before) return before.error();
  const auto held = rows_of(*before, pid);
  if (held.empty()) return not_listed(*before, pid);
  const auto last_signal = end(*process, pid, grace_ns->value_or(kDefaultGraceNs));
  if (!last_signal) return last_signal.error();

  const Frame after = sample_once_released(sampler, pid);
  std::string text = strf("process {} ended after {}\n", pid, *last_signal);
  for (const Gpu& gpu : before->gpus) {
    if (std::ranges::count(held, &gpu, &ProcessRow::gpu) > 0) text += describe_freed(gpu, after, pid);
  }
  const Status printed = print(text);
  return printed ? Result<int>(0) : printed.error();
}

}  // namespace

Command kill_command() {
  return {.name = "kill",
          .operands = {"PID", 1, 1},
          .options = {{"--yes", "", "do not ask", 'y'},
                      {"--force", "", "allow another user's process"},
                      {"--grace", "T", "how long to wait between TERM and KILL; 10s by default"}},
          .examples = {"gpuwhy kill 4242", "sudo gpuwhy kill 4242 --force --yes --grace 1m"},
          .run = run};
}

}  // namespace gpuwhy
