// Who holds a card at one moment, and how much of it each one has.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "model/frame.hpp"

namespace gpuwhy {

// The numbers are stored in the ledger: append only.
enum class WorkloadKind : std::uint8_t {
  slurm_job,
  pod,
  container,
  process,  // A process tree.
  unknown,  // The card is held, and the driver does not say by whom.
};

std::string_view name_of(WorkloadKind kind);

// What a workload has of one device: a whole card, or a MIG instance.
struct Holding {
  const Gpu* device = nullptr;
  double allocated = 0;  // In whole cards.
  bool reserved = false;
  Reading busy;
  Reading effective;
};

// One workload's part of one card. The pointers lead into that card.
struct Share {
  WorkloadKind kind = WorkloadKind::unknown;
  std::string key;    // The same on every card and in every frame. A reused PID has another.
  std::string label;  // For people: "slurm:4242", "pod:ml/trainer-0", "docker:vllm", "python:31337".
  std::string user;   // Empty when unknown.
  const Allocation* allocation = nullptr;  // Null where no scheduler has reserved the card for it.
  std::vector<const Process*> processes;   // Empty for a reservation that is not touched.
  const Gpu* device = nullptr;             // The card, or the first MIG instance that it holds.
  std::vector<Holding> holdings;           // They add up to the figures below.

  // In whole cards. Its part of the card's time, power and energy is `allocated`.
  double allocated = 0;
  Reading busy;       // `allocated`, weighted by utilization.
  Reading effective;  // `allocated`, weighted by SM activity.
  Reading memory_bytes;
};

// The shares' `allocated`, with `unallocated` and `unobserved`, add up to 1.
struct CardShares {
  std::vector<Share> shares;  // Each key once.
  double unallocated = 0;
  double unobserved = 0;
};

// Workloads that share a card or instance split it by their processes' measured use, and equally where none
// was measured. A MIG instance counts as its slices of the card. A desktop holds nothing.
CardShares share_out(const Gpu& card);

// For frame after frame. Once a scheduler has answered for the card, which `scheduled` remembers, what has no
// process is unobserved while it is silent: that may be reserved or free.
CardShares share_out(const Gpu& card, bool& scheduled);

}  // namespace gpuwhy
