#include "sources/owners/progress_record.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>

#include "base/format.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "sources/owners/record_place.hpp"

namespace gpuwhy {
namespace {

constexpr double kHighestRate = 1e12;

// The system call costs next to nothing, but needs our own PIDs, and a privilege for another user's process.
rlim_t descriptor_limit_of(const std::string& proc_root, std::uint32_t pid) {
  rlimit limit{};
  if (proc_root == "/proc" && prlimit(static_cast<pid_t>(pid), RLIMIT_NOFILE, nullptr, &limit) == 0)
    return limit.rlim_cur;
  constexpr std::string_view kTitle = "Max open files";
  const std::string limits = read_file(strf("{}/{}/limits", proc_root, pid), 4096).value_or("");
  const std::size_t at = limits.find(kTitle);
  if (at == std::string::npos) return RLIM_INFINITY;
  std::string_view rest = std::string_view(limits).substr(at + kTitle.size());
  return parse_unsigned(take_word(rest)).value_or(RLIM_INFINITY);
}

// In /proc/PID/fd an entry's position is its number, after those of "." and "..".
std::vector<std::string> list_high_descriptors(const std::string& proc_root, std::uint32_t pid) {
  std::vector<std::string> names;
  const Descriptor folder(open(strf("{}/{}/fd", proc_root, pid).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder) return names;
  const int lowest = lowest_record_descriptor(descriptor_limit_of(proc_root, pid));
  if (lseek(folder.get(), lowest + 2, SEEK_SET) < 0) return names;
  alignas(dirent64) char block[2048];
  for (long size = 0; (size = syscall(SYS_getdents64, folder.get(), block, sizeof block)) > 0;) {
    for (long at = 0; at < size;) {
      names.emplace_back(block + at + offsetof(dirent64, d_name));
      decltype(dirent64::d_reclen) length = 0;
      std::memcpy(&length, block + at + offsetof(dirent64, d_reclen), sizeof length);
      at += length;
    }
  }
  return names;
}

}  // namespace

ProgressPublisher::ProgressPublisher() {
  const Descriptor made(memfd_create(kRecordName, MFD_CLOEXEC));
  file_ = Descriptor(place_record(made));
  // Under a limit on file sizes, growing the file would end us with a signal.
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < sizeof(ProgressRecord)) return;
  if (!file_ || ftruncate(file_.get(), sizeof(ProgressRecord)) != 0) return;
  void* memory = mmap(nullptr, sizeof(ProgressRecord), PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
  if (memory != MAP_FAILED) memory_ = memory;
}

ProgressPublisher::~ProgressPublisher() {
  if (memory_ != nullptr) munmap(memory_, sizeof(ProgressRecord));
}

void ProgressPublisher::publish(std::string_view unit, double per_second, std::int64_t valid_until_ns) {
  ProgressRecord record{.per_second = per_second, .valid_until_ns = valid_until_ns};
  unit.copy(record.unit, sizeof record.unit - 1);
  if (memory_ != nullptr) std::memcpy(memory_, &record, sizeof record);
}

Descriptor open_progress_record(const std::string& proc_root, std::uint32_t pid) {
  for (const std::string& name : list_high_descriptors(proc_root, pid)) {
    const std::string target = strf("/memfd:{} (deleted)", kRecordName);
    const std::string path = strf("{}/{}/fd/{}", proc_root, pid, name);
    if (read_link(path) != target) continue;
    // Its owner can put a device or a pipe in its place at any moment, so it is pinned before it is opened.
    const Descriptor pinned(open(path.c_str(), O_PATH | O_CLOEXEC));
    const std::string own_path = strf("/proc/self/fd/{}", pinned.get());
    struct stat status{};
    if (!pinned || read_link(own_path) != target || fstat(pinned.get(), &status) != 0 ||
        !S_ISREG(status.st_mode))
      continue;
    return Descriptor(open(own_path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  }
  return {};
}

const Descriptor& AwaitedRecord::look(const std::string& proc_root, std::uint32_t pid,
                                      std::int64_t steady_ns) {
  if (file_ || steady_ns < next_look_ns_) return file_;
  file_ = open_progress_record(proc_root, pid);
  if (!first_look_ns_) first_look_ns_ = steady_ns;
  next_look_ns_ = steady_ns + std::min((steady_ns - *first_look_ns_) / 4, 30 * kNsPerSecond);
  return file_;
}

std::optional<ProgressRecord> read_progress_record(const Descriptor& file, std::int64_t steady_ns) {
  // Two reads that agree were not torn by a write.
  std::array<std::array<char, sizeof(ProgressRecord)>, 2> copies{};
  for (auto& copy : copies) {
    if (pread(file.get(), copy.data(), copy.size(), 0) != sizeof(ProgressRecord)) return std::nullopt;
  }
  ProgressRecord record;
  std::memcpy(&record, copies[0].data(), sizeof record);
  record.unit[sizeof record.unit - 1] = '\0';
  const bool sound = copies[0] == copies[1] && record.version == ProgressRecord().version &&
                     record.per_second >= 0 && record.per_second <= kHighestRate &&
                     steady_ns < record.valid_until_ns;
  return sound ? std::optional(record) : std::nullopt;
}

}  // namespace gpuwhy
