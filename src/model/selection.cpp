#include "model/selection.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/text.hpp"

namespace gpuwhy {
namespace {

constexpr std::uint64_t kHighestIndex = 4095;

bool has_uuid(const Gpu& gpu, std::string_view beginning) {
  return to_lower(gpu.uuid).starts_with(to_lower(beginning));
}

}  // namespace

Result<GpuSelection> GpuSelection::parse(std::string_view list) {
  GpuSelection selection;
  for (std::string_view entry : split(list, ',')) {
    entry = trim(entry);
    if (entry.size() > 4 && to_lower(entry).starts_with("gpu-")) {
      selection.uuids_.emplace_back(entry);
      continue;
    }
    const auto ends = split(entry, '-');
    const auto first = parse_unsigned(ends.front());
    const auto last = parse_unsigned(ends.back());
    if (ends.size() > 2 || !first || !last || *first > *last || *last > kHighestIndex) {
      return wrong_call(strf(
          "--gpu: '{}' is neither an index nor a card's UUID; write it like 0,2 or 0-3 or GPU-5f3a", entry));
    }
    for (auto index = *first; index <= *last; ++index) selection.indices_.push_back(static_cast<int>(index));
  }
  return selection;
}

bool GpuSelection::includes(const Gpu& gpu) const {
  return empty() || std::ranges::count(indices_, gpu.index) > 0 ||
         std::ranges::any_of(uuids_, [&](const std::string& uuid) { return has_uuid(gpu, uuid); });
}

bool GpuSelection::may_include(int index) const {
  return empty() || !uuids_.empty() || std::ranges::count(indices_, index) > 0;
}

Status GpuSelection::check(std::span<const Gpu> gpus) const {
  std::vector<std::string> present;
  for (const Gpu& gpu : gpus) present.push_back(std::to_string(gpu.index));
  for (const int index : indices_) {
    if (std::ranges::count(gpus, index, &Gpu::index) > 0) continue;
    if (gpus.empty()) return wrong_call(strf("--gpu: there is no GPU {}, nor any other", index));
    return wrong_call(strf("--gpu: there is no GPU {}; the indices are {}", index, join(present, ", ")));
  }
  for (const std::string& uuid : uuids_) {
    const auto matches = std::ranges::count_if(gpus, [&](const Gpu& gpu) { return has_uuid(gpu, uuid); });
    if (matches > 1)
      return wrong_call(strf("--gpu: {} cards have a UUID that begins {}; give more of it", matches, uuid));
    if (matches == 1) continue;
    if (std::ranges::any_of(gpus, [](const Gpu& gpu) { return gpu.uuid.empty(); })) {
      return Error{strf(
          "--gpu: no card is known to have the UUID {}, but some UUIDs are unknown; give an index", uuid)};
    }
    return wrong_call(strf("--gpu: no card has the UUID {}; --json lists them", uuid));
  }
  return Ok{};
}

}  // namespace gpuwhy
