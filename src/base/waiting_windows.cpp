#include <algorithm>
#include <list>
#include <vector>

#include "base/clock.hpp"
#include "base/units.hpp"
#include "base/waiting.hpp"
#include "base/windows.hpp"

namespace gpuwhy {
namespace {

HANDLE stop_event() {
  static HANDLE event = CreateEventW(nullptr, TRUE, FALSE, nullptr);
  return event;
}

BOOL WINAPI on_console_event(DWORD /*event*/) {
  request_stop();
  return TRUE;
}

// A read of no bytes, which ends when the pipe has input or has closed.
class InputWatch {
 public:
  explicit InputWatch(HANDLE pipe) : pipe_(pipe) {
    pending_ = !ReadFile(pipe_, &nothing_, 0, nullptr, &read_) && GetLastError() == ERROR_IO_PENDING;
    if (!pending_) SetEvent(read_.hEvent);
  }
  ~InputWatch() {
    if (!pending_) return;
    CancelIoEx(pipe_, &read_);
    DWORD count = 0;
    GetOverlappedResult(pipe_, &read_, &count, TRUE);
  }
  HANDLE event() const { return read_.hEvent; }

 private:
  HANDLE pipe_;
  Overlapped read_;
  char nothing_ = 0;
  bool pending_ = false;
};

}  // namespace

void request_stop() { SetEvent(stop_event()); }
bool stop_requested() { return WaitForSingleObject(stop_event(), 0) == WAIT_OBJECT_0; }
void catch_stop_signals() { SetConsoleCtrlHandler(on_console_event, TRUE); }
void release_stop_signals() { SetConsoleCtrlHandler(on_console_event, FALSE); }

// The descriptors must be those of channels.
void wait_for_input(std::span<const int> descriptors, std::int64_t deadline_ns) {
  std::list<InputWatch> watches;
  std::vector<HANDLE> events = {stop_event()};
  for (const int fd : descriptors) {
    if (fd >= 0) events.push_back(watches.emplace_back(handle_of_descriptor(fd)).event());
  }
  const std::int64_t left_ns =
      std::clamp<std::int64_t>(deadline_ns - system_clock().steady_ns(), 0, 3600 * kNsPerSecond);
  WaitForMultipleObjects(static_cast<DWORD>(events.size()), events.data(), FALSE,
                         static_cast<DWORD>((left_ns + kNsPerMs - 1) / kNsPerMs));
}

bool sleep_unless_stopped(std::int64_t deadline_ns) {
  while (!stop_requested() && system_clock().steady_ns() < deadline_ns) wait_for_input({}, deadline_ns);
  return !stop_requested();
}

}  // namespace gpuwhy
