// The past of jobs' and servers' throughput. A rate belongs to no card, so it is in no frame, and has a file
// of its own beside the history. The file is made when there is a first rate.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "agent/serve/work_lines.hpp"
#include "base/result.hpp"
#include "model/frame.hpp"
#include "model/throughput.hpp"

namespace gpuwhy {
class Database;
}

namespace gpuwhy::agent {

struct WorkQuestion {
  std::int64_t since_ms = 0;
  std::int64_t until_ms = 0;
  std::int64_t now_ms = 0;
  std::int64_t points = 0;
  std::string workload;  // Empty for all, and for the servers.
  std::set<int> gpus;    // Empty for all. Servers pass, since their cards are not known.
};

// Its calls may come from any thread. Only write() and read() wait for the disk.
class WorkLog {
 public:
  explicit WorkLog(const std::string& data_dir);
  ~WorkLog();

  void keep_for(std::int64_t age_ns);
  void add_jobs(const Frame& frame);
  void add_server(const std::string& name, const Throughput& rate, const Frame& frame);
  void note_time(std::int64_t now_ns);  // So that old rates go also while no new ones come.
  bool needs_writing() const;

  Status write();  // What it cannot write is dropped.
  Result<WorkLines> read(const WorkQuestion& question);

 private:
  // The step's length and number, whether it is a server's, the name and the unit.
  using Key = std::tuple<std::int64_t, std::int64_t, bool, std::string, std::string>;
  struct Done {
    std::int64_t first_ms = 0;
    std::int64_t last_ms = 0;
    std::int64_t measured_ms = 0;
    double items = 0;
    std::set<int> gpus;
  };
  void add(const WorkLine& whose, double per_second, const Frame& frame);
  Status open();

  const std::string path_;

  mutable std::mutex mutex_;
  std::map<Key, Done> unwritten_;
  std::int64_t age_ms_ = INT64_MAX / 2;
  std::optional<std::int64_t> noted_step_;  // The coarse step of the last note_time().
  std::optional<std::int64_t> ages_at_ms_;  // The time by which the next write() is to delete.

  std::mutex file_mutex_;
  std::unique_ptr<Database> database_;
};

}  // namespace gpuwhy::agent
