// What planning needs to know of a card.
#pragma once

#include <string>
#include <vector>

#include "model/frame.hpp"
#include "model/selection.hpp"

namespace gpuwhy::power {

struct Card {
  int index = 0;
  std::string uuid;
  std::string name;
  bool readable = true;
  std::string obstacle;  // Why its limit cannot be set, continuing "GPU 3 ". Empty if it can.
  Reading draw_watts;
  Reading limit_watts;  // As enforced, which the board can hold below what was asked for.
  Reading default_watts;
  Reading min_watts;
  Reading max_watts;
  bool in_use = false;   // It works, or a compute process holds it.
  bool forgets = false;  // Persistence mode is off: the limit goes when the driver's last client does.
  bool of_nvml = true;

  // Another vendor's card that cannot be set, such as a processor's own graphics. It counts only when named.
  bool is_bystander() const { return !of_nvml && !obstacle.empty(); }
  bool is_in(const GpuSelection& selection) const {
    return selection.includes({.index = index, .uuid = uuid});
  }
};

constexpr double kWorkingUtilization = 0.05;

GpuMetricSet card_metrics();  // Those that cards_of() reads.
std::vector<Card> cards_of(const Frame& frame);

std::string format_watts(Reading watts);  // "300 W", "212.5 W", "-"

// Drivers count in milliwatts.
inline bool same_limit(double a_watts, double b_watts) {
  return a_watts - b_watts < 1e-3 && b_watts - a_watts < 1e-3;
}

}  // namespace gpuwhy::power
