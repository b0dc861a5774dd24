#include "model/datasheet.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace gpuwhy {
namespace {

// The first match wins, so variants come before their family.
constexpr Datasheet kDatasheets[] = {
    {"v100 pcie", 112, 0, 3, 0},     {"v100", 125, 0, 3, 150},      {"t4", 65, 0, 3, 0},
    {"a10", 125, 0, 4, 0},           {"a100", 312, 0, 4, 300},      {"l4", 121, 0, 4, 0},
    {"l40s", 362, 0, 4, 0},          {"h100 pcie", 756, 0, 5, 300}, {"h100 nvl", 0, 0, 5, 300},
    {"h100", 989, 1830, 5, 450},     {"h200 nvl", 0, 0, 5, 450},    {"h200", 989, 1830, 5, 450},
    {"b200", 2250, 0, 5, 900},       {"rtx 3090 ti", 0, 0, 4, 56},  {"rtx 3090", 71, 0, 4, 56},
    {"rtx 4090 laptop", 0, 0, 4, 0}, {"rtx 4090 d", 0, 0, 4, 0},    {"rtx 4090", 165, 0, 4, 0},
    {"gb10", 0, 0, 0, 0, true},      {"orin", 0, 0, 0, 0, true},    {"thor", 0, 0, 0, 0, true},
    {"tegra", 0, 0, 0, 0, true},
};

}  // namespace

const Datasheet* find_datasheet(std::string_view card_name) {
  std::string name = to_lower(card_name);
  std::ranges::replace_if(name, [](char c) { return (c < 'a' || c > 'z') && (c < '0' || c > '9'); }, ' ');
  const auto name_words = split(name, ' ');
  for (const Datasheet& sheet : kDatasheets) {
    bool all_there = true;
    for (std::string_view words = sheet.words; all_there && !words.empty();) {
      all_there = std::ranges::count(name_words, take_word(words)) > 0;
    }
    if (all_there) return &sheet;
  }
  return nullptr;
}

double pcie_bytes_per_second(int generation, double lanes) {
  constexpr double kLaneGigabytes[] = {0.25, 0.5, 0.985, 1.969, 3.938, 7.563, 15.125};
  return kLaneGigabytes[std::clamp(generation, 1, 7) - 1] * 1e9 * lanes;
}

void estimate_flops_utilization(GpuMetrics& metrics, const Gpu& card) {
  using enum GpuMetric;
  const Reading tensor = metrics[tensor_active_ratio];
  if (!tensor) {
    metrics.set(flops_utilization_ratio, tensor);
    return;
  }
  const Datasheet* sheet = find_datasheet(card.name);
  const bool rated = sheet != nullptr && sheet->rated_clock_megahertz > 0;
  const Reading reference = rated ? sheet->rated_clock_megahertz * 1e6 : card.metrics[sm_clock_max_hertz];
  metrics.set(flops_utilization_ratio, card.metrics[sm_clock_hertz].over(reference).scaled(*tensor));
}

}  // namespace gpuwhy
