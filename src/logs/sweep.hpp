// What the readers of all forms share. A sweep is one pass of the logging tool over the cards.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "logs/column.hpp"
#include "logs/line_reader.hpp"
#include "logs/notes.hpp"
#include "logs/open_log.hpp"
#include "logs/stamps.hpp"

namespace gpuwhy::logs {

constexpr std::size_t kMaxCards = 256;       // In one sweep, and told apart by name in one log.
constexpr std::size_t kMaxInstances = 64;    // Of one card.
constexpr std::size_t kMaxProcesses = 4096;  // In one sweep.
constexpr std::size_t kMaxTextBytes = 1024;  // Of a name; more is cut off.

// estimate_flops_utilization(), with each card's name looked up once rather than for every row.
class FlopsEstimator {
 public:
  void estimate(GpuMetrics& metrics, const Gpu& card);

 private:
  struct Model {
    std::string name;
    Reading highest_clock_hertz;
    Reading ratio_per_hertz;  // At full tensor activity.
  };
  std::vector<Model> models_;
};

// One log being read.
struct Log {
  Log(std::unique_ptr<ByteSource> bytes, LogOptions chosen)
      : options(std::move(chosen)), lines(std::move(bytes), options.prompt), stamps(options.date_order) {}

  // Ends the reading, at the current line. The first failure is the one reported.
  void fail(std::string_view cause);
  std::optional<Error> error() const { return lines.error() ? lines.error() : cells.error; }
  bool failed() const { return lines.error() || cells.error; }

  void skip_line(std::string_view line, std::string_view why = {});
  Reading read(Column& column, std::string_view cell) { return cells.read(column, cell, lines.number()); }
  std::optional<std::int64_t> read_stamp(std::string_view text);

  LogOptions options;
  LineReader lines;
  Notes notes;
  StampReader stamps;
  CellReader cells{notes};
  FlopsEstimator flops;
};

// A frame being filled. It is used again and again, so that rows cost no allocation.
class Sweep {
 public:
  explicit Sweep(Log& log) : log_(log) {}

  void clear();
  bool empty() const { return used_ == 0; }
  std::span<Gpu> cards() { return {frame.gpus.data(), used_}; }
  Gpu* find(int index);

  // These add what is not there yet. Beyond a limit they fail the log, and return something to write to.
  Gpu& card(int index);
  Gpu& instance(Gpu& card, std::uint32_t gpu_instance, std::optional<std::uint32_t> compute_instance);
  Process& add_process(Gpu& card, std::uint32_t pid);

  // Sorts the cards, refuses impossible readings and adds those that follow from others.
  void finish();
  std::size_t weight() const { return used_ + extras_; }  // Roughly in proportion to its memory.

  Frame frame;
  std::optional<std::int64_t> stamp_ns;
  std::uint64_t line = 0;  // Where it starts.

 private:
  void complete(Gpu& gpu, const Gpu& card);

  Log& log_;
  std::size_t used_ = 0;
  std::size_t extras_ = 0;
};

class SweepReader {
 public:
  virtual ~SweepReader() = default;
  // Fills a cleared sweep. It stays empty at the end of the log.
  virtual void read(Sweep& sweep) = 0;
  virtual std::string description() const = 0;
};

// Gives each card one number for the whole log.
class CardNumbers {
 public:
  explicit CardNumbers(Log& log) : log_(log) {}
  // The index where there is one, else by `key` (a UUID, a bus id) in order of appearance.
  int number(std::string_view host, std::optional<int> index, std::string_view key);
  bool is_first_host(std::string_view host) const { return hosts_.empty() || hosts_[0].name == host; }

 private:
  struct KnownHost {
    std::string name;
    std::vector<std::string> keys;
  };
  Log& log_;
  std::vector<KnownHost> hosts_;
  std::size_t key_count_ = 0;
};

inline void set_text(std::string& field, std::string_view text) { field = text.substr(0, kMaxTextBytes); }
void set_process_name(Process& process, std::string_view path);
ProcessType parse_process_type(std::string_view text);
std::optional<std::uint32_t> parse_id(std::string_view text);
void mark_lost(Gpu& gpu);
// Whether the line is one of nvidia-smi's or dcgmi's complaints.
bool is_driver_message(std::string_view line);

}  // namespace gpuwhy::logs
