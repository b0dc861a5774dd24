#include "recorder/remote_shell.hpp"

#include "base/clock.hpp"
#include "base/format.hpp"
#include "base/shell_words.hpp"
#include "base/waiting.hpp"
#include "ssh/failure.hpp"
#include "ssh/ssh_call.hpp"
#include "ssh/ssh_process.hpp"

namespace gpuwhy::recorder {
namespace {

constexpr std::string_view kScriptBegins = "gpuwhy-script-begins";
constexpr std::size_t kLongestAnswerBytes = std::size_t{1} << 20U;
constexpr std::int64_t kExitLookNs = 10 * kNsPerMs;

}  // namespace

std::vector<std::string> RemoteShell::call(const std::string& script,
                                           const std::vector<std::string>& arguments) const {
  std::string command = "exec sh -c " + shell_quote(script) + " sh";
  for (const std::string& argument : arguments) command += " " + shell_quote(argument);
  std::vector<std::string> ssh = ssh_;
  ssh.insert(ssh.end(), {"-o", "LogLevel=ERROR"});  // A banner is no part of the command's output.
  return ssh_call(std::move(ssh), target_, timeout_ns_, command);
}

Result<RemoteShell::Answer> RemoteShell::ask(const std::string& script,
                                             const std::vector<std::string>& arguments, int input,
                                             const std::function<Status(std::string_view)>& sink) const {
  const auto started =
      SshProcess::start(call(strf("printf {}; {}", kScriptBegins, script), arguments), input);
  if (!started) return started.error();
  SshProcess& ssh = **started;
  const auto failure = [&](const std::string& cause) { return Error{strf("{}: {}", target_, cause)}; };
  const std::int64_t deadline_ns = system_clock().steady_ns() + timeout_ns_;
  std::string output;
  bool begun = false;
  std::optional<int> status;
  while (!status) {
    if (ssh.output_closed()) status = ssh.exit_status();
    std::vector<int> descriptors;
    ssh.add_descriptors(descriptors);
    if (!status) wait_for_input(descriptors, system_clock().steady_ns() + kExitLookNs);
    if (stop_requested()) return failure("interrupted");
    ssh.read(output);
    if (const std::size_t at = begun ? output.npos : output.find(kScriptBegins); at != output.npos) {
      output.erase(0, at + kScriptBegins.size());
      begun = true;
    }
    if (begun && sink) {
      if (const Status taken = sink(output); !taken) return taken.error();
      output.clear();
    }
    if (output.size() > kLongestAnswerBytes) return failure("its shell prints without end");
    if (!begun && !status && system_clock().steady_ns() > deadline_ns)
      return failure(explain_timeout(timeout_ns_, ssh.messages()).message);
  }
  if (*status == kSshFailed) return failure(explain_exit(*status, ssh.messages(), "sh", begun).message);
  if (!begun) return failure("it did not run sh; recording needs an ordinary login to Linux");
  return Answer{*status, std::move(output), ssh.messages()};
}

}  // namespace gpuwhy::recorder
