#include "base/child_command.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <optional>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "base/format.hpp"
#include "base/units.hpp"

namespace gpuwhy {
namespace {

std::vector<char*> c_strings_of(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// In a process group of its own, with every signal as a shell would leave it. Gives 0 or the error's number.
int spawn_in_group(ChildCommand& command, pid_t& pid) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (command.input >= 0) posix_spawn_file_actions_adddup2(&actions, command.input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, command.output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, command.errors, STDERR_FILENO);
  if (command.input < 0) posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
#if __GLIBC_PREREQ(2, 34)
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
#endif
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  const int error = posix_spawnp(&pid, command.words.front().c_str(), &actions, &attributes,
                                 c_strings_of(command.words).data(), c_strings_of(command.variables).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

// The wait status, or nothing while it still runs.
std::optional<int> wait_status_of(pid_t pid, std::int64_t patience_ns, const std::atomic<bool>& cancelled) {
  constexpr std::int64_t kPollNs = 10 * kNsPerMs;
  Clock& clock = system_clock();
  for (const std::int64_t deadline_ns = clock.steady_ns() + patience_ns;;) {
    if (int status = 0; waitpid(pid, &status, WNOHANG) != 0) return status;
    if (clock.steady_ns() >= deadline_ns || cancelled) return std::nullopt;
    clock.sleep_until(clock.steady_ns() + kPollNs);
  }
}

}  // namespace

Status run_child_command(ChildCommand command, const std::atomic<bool>& cancelled) {
  const std::string& program = command.words.front();
  pid_t pid = 0;
  if (const int error = spawn_in_group(command, pid); error != 0)
    return Error{strf("cannot start {}: {}", program, error_text(error))};
  const std::optional<int> status = wait_status_of(pid, command.patience_ns, cancelled);
  if (!status) {
    kill(-pid, SIGKILL);
    wait_status_of(pid, kNsPerSecond, false);
    if (cancelled) return Error{strf("{} was stopped before it ended", program)};
    return Error{strf("{} did not end within {}", program, format_duration(to_seconds(command.patience_ns)))};
  }
  if (WIFSIGNALED(*status)) return Error{strf("{} was ended by signal {}", program, WTERMSIG(*status))};
  if (WEXITSTATUS(*status) != 0)
    return Error{strf("{} exited with status {}", program, WEXITSTATUS(*status))};
  return Ok{};
}

}  // namespace gpuwhy
