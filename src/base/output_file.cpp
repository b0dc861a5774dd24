#include "base/output_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <filesystem>

#include "base/files.hpp"
#include "base/format.hpp"
#include "base/system.hpp"

namespace gpuwhy {
namespace {

Error cannot_write(const std::string& path, int cause) {
  return {strf("cannot write {}: {}", path, error_text(cause))};
}

bool is_stream(const std::string& path) {
  struct stat status{};
  // /dev/stdout is a stream even when it leads to a regular file.
  return stat(path.c_str(), &status) == 0 && !S_ISDIR(status.st_mode) &&
         (!S_ISREG(status.st_mode) || path.starts_with("/dev/std") || path.starts_with("/dev/fd/"));
}

// Never wider than those of the file that is replaced.
int permissions_for(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? static_cast<int>(status.st_mode & 0666U) : 0666;
}

}  // namespace

Status check_output_file(const std::string& path, bool force) {
  if (is_stream(path)) return Ok{};
  if (struct stat status{}; stat(path.c_str(), &status) == 0) {
    if (S_ISDIR(status.st_mode)) return cannot_write(path, EISDIR);
    if (!force) return Error{strf("{} exists; give --force to replace it", path)};
  }
  const std::string folder = path.substr(0, path.find_last_of(kOnWindows ? "/\\:" : "/") + 1) + ".";
  if (!may_create_in(folder)) return cannot_write(path, errno);
  return Ok{};
}

bool same_file(const std::string& path, const std::string& other) {
  namespace fs = std::filesystem;
  if (is_stream(path)) return false;
  std::error_code ignored;
  const auto resolved = [&](const std::string& name) {
    return fs::weakly_canonical(fs::absolute(name, ignored), ignored);
  };
  return fs::equivalent(path, other, ignored) ||
         (!resolved(path).empty() && resolved(path) == resolved(other));
}

OutputFile::~OutputFile() {
  file_ = {};  // Windows neither removes nor renames an open file.
  if (!draft_.empty()) unlink(draft_.c_str());
}

Status OutputFile::open(const std::string& path, bool force) {
  if (Status allowed = check_output_file(path, force); !allowed) return allowed;
  path_ = path;
  if (is_stream(path)) {
    file_ = Descriptor(::open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  } else {
    // A link keeps pointing at the new content.
    if (std::error_code dangling; read_link(path)) {
      if (const auto target = std::filesystem::canonical(path, dangling); !dangling) path_ = target.string();
    }
    const int permissions = permissions_for(path_);
    // A killed run leaves its draft, and in a container the next run has the same PID.
    int number = getpid();
    do {
      draft_ = strf("{}.{}.part", path_, number++);
      file_ = Descriptor(::open(draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, permissions));
    } while (!file_ && errno == EEXIST);
    if (!file_) draft_.clear();
  }
  return file_ ? Status(Ok{}) : cannot_write(path, errno);
}

Status OutputFile::write(std::string_view text) {
#ifdef SIGXFSZ
  const auto on_size_limit = std::signal(SIGXFSZ, SIG_IGN);
#endif
  Status written = write_all(file_.get(), text) ? Status(Ok{}) : cannot_write(path_, errno);
#ifdef SIGXFSZ
  std::signal(SIGXFSZ, on_size_limit);
#endif
  return written;
}

Status OutputFile::finish() {
  if (draft_.empty()) return Ok{};
  if (!flush_to_disk(file_.get())) return cannot_write(path_, errno);
  if (kOnWindows) file_ = {};
  if (!replace_file(draft_, path_)) return cannot_write(path_, errno);
  draft_.clear();
  return Ok{};
}

Status write_output_file(const std::string& path, std::string_view content, bool force) {
  OutputFile file;
  Status status = file.open(path, force);
  if (status) status = file.write(content);
  return status ? file.finish() : status;
}

}  // namespace gpuwhy
