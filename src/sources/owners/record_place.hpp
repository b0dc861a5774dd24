// Where a process keeps its progress record. A CUDA process has hundreds of descriptors, and each costs a
// reader a system call to look at, so the record's has a high number and readers start there.
#pragma once

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>

#include "base/files.hpp"

namespace gpuwhy {

constexpr const char* kRecordName = "gpuwhy-progress";

// For a process with this `ulimit -n`.
constexpr int lowest_record_descriptor(rlim_t limit) {
  constexpr int kUsual = 512;  // Half the usual limit.
  return limit > kUsual ? kUsual : std::max(static_cast<int>(limit) / 2, 3);
}

// A copy of `made`, where readers look if there is room. A closed standard stream stays closed.
inline int place_record(const Descriptor& made) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_NOFILE, &limit);
  const int high = fcntl(made.get(), F_DUPFD_CLOEXEC, lowest_record_descriptor(limit.rlim_cur));
  return high >= 0 ? high : fcntl(made.get(), F_DUPFD_CLOEXEC, 3);
}

}  // namespace gpuwhy
