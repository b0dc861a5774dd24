#include "ssh/ssh_call.hpp"

#include <sys/stat.h>
#include <unistd.h>
#include <wordexp.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/format.hpp"
#include "base/safe_text.hpp"
#include "base/shell_words.hpp"
#include "base/text.hpp"

namespace gpuwhy {
namespace {

// These override the user's config where it is meant for a login by hand. An existing master connection is
// used, but we never become one: it would outlive us, or take other people's sessions down with us.
constexpr const char* kSettings[] = {
    "BatchMode=yes",           "ServerAliveInterval=5", "ServerAliveCountMax=3", "ControlMaster=no",
    "ClearAllForwardings=yes", "RemoteCommand=none",    "PermitLocalCommand=no"};

bool is_program(const std::string& path) {
  struct stat facts{};
  return stat(path.c_str(), &facts) == 0 && S_ISREG(facts.st_mode) && access(path.c_str(), X_OK) == 0;
}

std::optional<std::string> find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) return is_program(name) ? std::optional(name) : std::nullopt;
  const std::string folders = environment("PATH", "/usr/bin:/bin");
  for (const std::string_view folder : split(folders, ':')) {
    std::string path = strf("{}/{}", folder.empty() ? "." : folder, name);
    if (is_program(path)) return path;
  }
  return std::nullopt;
}

// Empty when the quoting is broken, or the text asks for more of a shell than quotes, ~ and variables.
std::vector<std::string> shell_words(const std::string& text) {
  wordexp_t expanded{};
  if (wordexp(text.c_str(), &expanded, WRDE_NOCMD) != 0) return {};
  std::vector<std::string> words(expanded.we_wordv, expanded.we_wordv + expanded.we_wordc);
  wordfree(&expanded);
  return words;
}

std::string remote_command(const RemoteOptions& options) {
  // The host's shell knows the home folder there, and we do not.
  const bool in_home = options.program.starts_with("~/");
  std::string command = (in_home ? "~/" : "") + shell_quote(options.program.substr(in_home ? 2 : 0));
  command += " --json";
  if (options.interval_ns) command += strf(" --watch={}ms", *options.interval_ns / kNsPerMs);
  for (const std::string& argument : options.arguments) command += " " + shell_quote(argument);
  return command;
}

}  // namespace

Result<std::vector<std::string>> parse_targets(std::string_view list) {
  std::vector<std::string> targets;
  for (const std::string_view target : split(list, ',')) {
    if (target.empty()) continue;
    if (target.starts_with('-') || target.find("@-") != std::string_view::npos ||
        target.find(' ') != std::string_view::npos || printable(target) != target) {
      return wrong_call(
          strf("--ssh: '{}' is not a host; write a list like a,b,ml@c, with no blanks", target));
    }
    if (std::ranges::find(targets, target) == targets.end()) targets.emplace_back(target);
  }
  if (targets.empty()) return wrong_call("--ssh names no host; write a list like a,b,ml@c");
  return targets;
}

Result<std::vector<std::string>> find_ssh() {
  const std::string given = environment("GPUWHY_SSH", "ssh");
  auto words = find_program(given) ? std::vector{given} : shell_words(given);
  if (words.empty())
    return Error{strf("GPUWHY_SSH: '{}' is not a program with arguments; check its quotes", given)};
  const auto path = find_program(words.front());
  if (!path) {
    return Error{strf("--ssh needs '{}', which was not found; install OpenSSH's client, or set GPUWHY_SSH",
                      words.front())};
  }
  words.front() = *path;
  return words;
}

std::vector<std::string> ssh_call(std::vector<std::string> ssh, const std::string& target,
                                  const RemoteOptions& options) {
  return ssh_call(std::move(ssh), target, options.timeout_ns, remote_command(options));
}

std::vector<std::string> ssh_call(std::vector<std::string> ssh, const std::string& target,
                                  std::int64_t timeout_ns, const std::string& command) {
  // ssh gives up first, since it can say at which step.
  const std::int64_t connect_seconds = std::clamp<std::int64_t>(timeout_ns / 3 * 2 / kNsPerSecond, 1, 3600);
  ssh.insert(ssh.end(), {"-T", "-a", "-x", "-o", strf("ConnectTimeout={}", connect_seconds)});
  for (const char* setting : kSettings) ssh.insert(ssh.end(), {"-o", setting});
  ssh.insert(ssh.end(), {"--", target, command});
  return ssh;
}

}  // namespace gpuwhy
