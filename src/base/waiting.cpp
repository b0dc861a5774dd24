#include "base/waiting.hpp"

#include <poll.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <vector>

#include "base/clock.hpp"
#include "base/units.hpp"

namespace gpuwhy {
namespace {

std::atomic<bool> stop_flag = false;  // Signal handlers and several threads share it.

void handle_stop_signals(void (*handler)(int)) {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    if (action.sa_handler == SIG_IGN) continue;
    action.sa_handler = handler;
    action.sa_flags = 0;
    sigaction(number, &action, nullptr);
  }
}

}  // namespace

void request_stop() { stop_flag = true; }
bool stop_requested() { return stop_flag; }

void catch_stop_signals() {
  handle_stop_signals([](int /*number*/) { request_stop(); });
}

void release_stop_signals() { handle_stop_signals(SIG_DFL); }

void wait_for_input(std::span<const int> descriptors, std::int64_t deadline_ns) {
  std::vector<pollfd> watched;
  for (const int fd : descriptors) watched.push_back({fd, POLLIN, 0});
  // Signals are held back between the look at the flag and the wait, so that none is slept through.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  if (!stop_requested()) {
    const std::int64_t left_ns = std::max<std::int64_t>(deadline_ns - system_clock().steady_ns(), 0);
    const timespec timeout{left_ns / kNsPerSecond, left_ns % kNsPerSecond};
    ppoll(watched.data(), watched.size(), &timeout, &before);
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

bool sleep_unless_stopped(std::int64_t deadline_ns) {
  while (!stop_requested() && system_clock().steady_ns() < deadline_ns) wait_for_input({}, deadline_ns);
  return !stop_requested();
}

}  // namespace gpuwhy
