#include "recorder/remote_trace.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "base/format.hpp"
#include "base/output_file.hpp"
#include "base/safe_text.hpp"
#include "base/shell_words.hpp"
#include "base/terminal.hpp"
#include "base/text.hpp"
#include "base/waiting.hpp"
#include "recorder/attached_child.hpp"
#include "recorder/tool_bundle.hpp"
#include "ssh/failure.hpp"
#include "ssh/ssh_call.hpp"

namespace gpuwhy::recorder {
namespace {

// Each script begins so.
constexpr std::string_view kFindCache = R"(c="${XDG_CACHE_HOME:-$HOME/.cache}/gpuwhy"; )";
constexpr int kNoTrace = 3;
constexpr int kStillRunning = 4;

std::string last_words(const RemoteShell::Answer& answer) {
  std::string_view text = trim(answer.messages);
  text.remove_prefix(text.rfind('\n') + 1);
  return text.empty() ? strf("status {}", answer.status) : std::string(text);
}

class Visit {
 public:
  Visit(const Plan& plan, const RemotePlan& remote) : plan_(plan), remote_(remote), shell_(remote.shell) {}

  // Runs `trace record --check` there. A copy of our tools that had to be made for it stays only with `keep`.
  Result<RemoteShell::Answer> check(const std::vector<std::string>& flags, bool keep) {
    if (!remote_.program) {
      if (const Status prepared = look_for_tools(); !prepared) return prepared.error();
    }
    const bool copies = !remote_.program && !has_tools_;
    if (copies && !plan_.quiet) {
      tell(strf("copying {} of tools to {}{}", format_bytes(static_cast<double>(tools_.size)),
                shell_.target(), keep ? "; they stay in its ~/.cache/gpuwhy" : ", for this check only"));
    }
    const std::string script = strf(R"({}mkdir -p "$c"; {}; {} --check -o "$c/trace" "$@")", kFindCache,
                                    copies ? copy_script(keep) : use_tools(), recorder_call(""));
    auto answer = shell_.ask(script, arguments(flags), copies ? tools_.bytes.get() : -1);
    if (!answer || answer->status == 0 || answer->messages.find(kNotReady) != std::string::npos ||
        !answer->output.empty())
      return answer;
    if (remote_.program)
      return at_host(explain_exit(answer->status, answer->messages, *remote_.program, false).message);
    return at_host(
        strf("our tools cannot be put or run there ({}); install gpuwhy there, and name it with "
             "--remote-command",
             last_words(*answer)));
  }

  Result<int> run() {
    const std::string script =
        strf(R"({0}{1}; r="$c/{2}"; mkdir -p "$c" && mkdir -m 700 "$r" && echo $$ >"$r/pid" || exit 1; )"
             R"({3} --quiet -o "$r/trace" "$@")",
             kFindCache, use_tools(), run_folder_, recorder_call("exec "));
    return run_attached(shell_.call(script, arguments({})), Attachment::apart,
                        [&](int number) { return !pass_on(number); });
  }

  void fetch(const std::string& path, Outcome& outcome) {
    catch_stop_signals();
    OutputFile file;
    const auto write = [&](std::string_view bytes) {
      outcome.bytes += bytes.size();
      return file.write(bytes);
    };
    const std::string script = strf(
        R"sh({}test -s trace || exit {}; if kill -0 "$(cat pid)" 2>/dev/null; then exit {}; fi; cat trace)sh",
        enter_run(), kNoTrace, kStillRunning);
    const Status opened = file.open(path, plan_.force);
    const auto answer = opened ? shell_.ask(script, {}, -1, write) : opened.error();
    Status fetched = !answer                           ? answer.error()
                     : answer->status == kStillRunning ? at_host("the command is still running")
                     : answer->status == kNoTrace      ? Status(Ok{})
                     : answer->status != 0             ? at_host(last_words(*answer))
                                                       : file.finish();
    if (!fetched) {
      outcome.bytes = 0;
      return tell(strf("{}; any trace stays on {}, as {}/{}/trace", fetched.error().message, shell_.target(),
                       cache_, run_folder_));
    }
    if (outcome.bytes > 0) outcome.file = path;
    static_cast<void>(shell_.ask(strf(R"({}rm -f trace pid; cd .. && rmdir {})", enter_run(), run_folder_)));
  }

  static constexpr std::string_view kNotReady = "gpuwhy: not ready: ";

 private:
  Error at_host(const std::string& cause) const { return {strf("{}: {}", shell_.target(), cause)}; }
  std::string enter_run() const {
    return strf(R"({}cd "$c/{}" || exit {}; )", kFindCache, run_folder_, kNoTrace);
  }
  std::string use_tools() const { return strf(R"(t="$c/tools-{}")", tools_.id); }

  // Our libraries are for us alone: the command gets the path that it would have had.
  std::string recorder_call(std::string_view exec) const {
    if (const auto& program = remote_.program) {
      const bool in_home = program->starts_with("~/");
      return strf("{}{}{} trace record", exec, in_home ? "~/" : "",
                  shell_quote(program->substr(in_home ? 2 : 0)));
    }
    return strf(
        R"(export {}="${{LD_LIBRARY_PATH-}}" LD_LIBRARY_PATH="$t/lib${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"; )"
        R"({}"$t/gpuwhy-full" trace record)",
        kJobLibraryPathVariable, exec);
  }

  std::vector<std::string> arguments(std::vector<std::string> words) const {
    words.insert(words.end(), remote_.options.begin(), remote_.options.end());
    words.emplace_back("--");
    words.insert(words.end(), plan_.command.begin(), plan_.command.end());
    return words;
  }

  Status look_for_tools() {
    auto packed = pack_tools(plan_.sampler.demo_scenario.has_value());
    if (!packed) return packed.error();
    tools_ = std::move(*packed);
    const auto answer =
        shell_.ask(strf(R"({}{}; uname -sm; echo "$c"; test -x "$t/gpuwhy-full")", kFindCache, use_tools()));
    if (!answer) return answer.error();
    std::string_view lines = answer->output;
    const std::string_view theirs = take_line(lines);
    cache_ = take_line(lines);
    has_tools_ = answer->status == 0;
    utsname system{};
    uname(&system);
    const std::string ours = strf("{} {}", system.sysname, system.machine);
    if (theirs == ours) return Ok{};
    return at_host(
        strf("it is {}, and this gpuwhy is for {}; install gpuwhy there, and name it with --remote-command",
             theirs, ours));
  }

  // The folder gets its name only once it is whole. If another copy has won, ours is dropped.
  std::string copy_script(bool keep) const {
    std::string unpack =
        strf(R"sh(d=$(mktemp -d "$c/copy-XXXXXX") || exit 1; )sh"
             R"sh(trap 'LD_LIBRARY_PATH= rm -rf "$d"' EXIT; trap 'exit 1' HUP PIPE TERM; t="$d"; )sh"
             R"sh((cd "$d" && cat >bundle && test $(wc -c <bundle) -eq {} && {}) || exit 1)sh",
             tools_.size, tools_.unpack);
    if (!keep) return unpack;
    return strf(R"({}; {}; test -x "$t/gpuwhy-full" || {{ rm -rf "$t"; mv "$d" "$t"; }})", unpack,
                use_tools());
  }

  // As from a terminal, Ctrl-C goes to all of the command's processes.
  bool pass_on(int number) const {
    const char* name = number == SIGINT    ? "INT"
                       : number == SIGQUIT ? "QUIT"
                       : number == SIGHUP  ? "HUP"
                       : number == SIGUSR1 ? "USR1"
                       : number == SIGUSR2 ? "USR2"
                                           : "TERM";
    const std::string to_group = number == SIGINT || number == SIGQUIT ? strf("kill -{} -$p || ", name) : "";
    const auto answer =
        shell_.ask(strf("{}p=$(cat pid) && {{ {}kill -{} $p; }}", enter_run(), to_group, name));
    return answer && answer->status != kNoTrace;
  }

  const Plan& plan_;
  const RemotePlan& remote_;
  const RemoteShell& shell_;
  ToolBundle tools_;
  bool has_tools_ = false;
  std::string cache_ = "~/.cache/gpuwhy";
  std::string run_folder_ = strf("run-{}-{}", system_clock().wall_ns(), getpid());
};

}  // namespace

Result<Readiness> check_there(const Plan& plan, const RemotePlan& remote, bool as_json) {
  const auto answer =
      Visit(plan, remote)
          .check(as_json ? std::vector<std::string>{"--json"} : std::vector<std::string>{}, false);
  if (!answer) return answer.error();
  Readiness readiness{.ready = answer->status == 0};
  for (std::string_view lines = answer->output; !lines.empty();)
    readiness.report += printable(take_line(lines)) + "\n";
  return readiness;
}

Result<Outcome> trace_there(const Plan& plan, const RemotePlan& remote) {
  Visit visit(plan, remote);
  // What is amiss does not stop the command, which may bring a libcupti of its own.
  const auto checked = visit.check({"--quiet"}, true);
  if (!checked) return checked.error();
  for (std::string_view lines = checked->messages; !lines.empty();) {
    const std::string_view line = take_line(lines);
    if (line.starts_with(Visit::kNotReady))
      tell(strf("{} may not be ready: {}", remote.shell.target(), line.substr(Visit::kNotReady.size())));
  }
  const std::string file = choose_output(plan);
  if (const Status usable = check_output_file(file, plan.force); !usable)
    tell(strf("{}; the trace will stay on {}", usable.error().message, remote.shell.target()));
  tell_start(plan, file);
  const auto status = visit.run();
  if (!status) return status.error();
  Outcome outcome{.exit_status = *status};
  visit.fetch(file, outcome);
  if (!outcome.file.empty() && !plan.quiet) tell_written(outcome);
  return outcome;
}

}  // namespace gpuwhy::recorder
