// gpuwhy_workload_*: each card divided among the jobs, pods, containers, services and users that hold it.
#pragma once

#include <map>
#include <set>
#include <string>

#include "export/series.hpp"
#include "ledger/shares.hpp"

namespace gpuwhy {

// No label holds a PID, so a user's loose processes on a card are one workload. A workload's series, its
// counters included, end when it leaves the card.
class WorkloadSeries {
 public:
  static constexpr std::size_t kMostPerCard = 64;  // The smallest of more are added up as kind "other".

  void add(const Frame& frame);
  void write(SeriesWriter& out) const;

 private:
  struct Now {
    double allocated = 0;
    Reading busy;
    Reading effective;
    Reading memory_bytes;
    Reading in_use_bytes;
    Reading reserved_bytes;
    Reading fragmented_bytes;
    Reading processes;
  };
  struct Row {
    Labels labels;
    bool present = false;
    Now now;
    double seconds = 0;
    Reading joules;
  };
  struct Card {
    Labels labels;
    bool present = false;
    bool scheduled = false;
    std::map<std::string, Row> rows;
    double unallocated = 0;
    double unobserved = 0;
    Reading watts;
    Reading energy_counter;
  };
  struct Work {
    Labels labels;
    double per_second = 0;
  };
  void add_card(const Gpu& gpu, double seconds, Card& card);
  void add_work(const Share& share);

  std::map<std::pair<int, std::string>, Card> cards_;
  std::map<std::string, Work> work_;
  std::set<std::uint32_t> counted_trees_;  // In this frame, by their roots.
};

}  // namespace gpuwhy
