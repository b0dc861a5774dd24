// Sleeping until input arrives, a time comes, or the user interrupts.
#pragma once

#include <cstdint>
#include <span>

namespace gpuwhy {

// From here on SIGINT, SIGTERM and SIGHUP no longer end the program: they set stop_requested().
// A signal that was being ignored, as under nohup, stays ignored.
void catch_stop_signals();
void release_stop_signals();  // They end the program again.
bool stop_requested();
void request_stop();  // Safe in a signal handler.

// Returns when a descriptor has input or has closed, at the deadline (on the system's steady clock), on a
// signal, or at once when a stop has been requested. Negative descriptors are skipped.
void wait_for_input(std::span<const int> descriptors, std::int64_t deadline_ns);

// False when cut short by a stop request.
bool sleep_unless_stopped(std::int64_t deadline_ns);

}  // namespace gpuwhy
