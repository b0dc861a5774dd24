// What a lane looks like at one zoom. The size of that follows the width in pixels, not the number of events.
#pragma once

#include <deque>
#include <future>
#include <optional>
#include <span>
#include <vector>

#include "viewer/scene.hpp"

namespace gpuwhy::viewer {

// Events this wide are given one by one, and narrower ones as columns.
constexpr double kSlicePixels = 4;

// For each label, whether a search matches it. Empty without a search.
using LabelMask = std::vector<std::uint8_t>;

struct Viewport {
  TimeRange range;
  std::size_t width = 1;
};

// The narrow events under one pixel.
struct PixelColumn {
  double filled_ns = 0;
  std::int64_t longest_ns = -1;  // -1 if there are none.
  std::uint32_t label = 0;       // Of one that matches the search, or else of the longest.
};

struct LaneImage {
  std::vector<std::size_t> slices;
  std::vector<PixelColumn> columns;  // Empty, or one for each pixel.
};

LaneImage image_of(const Lane& lane, const Viewport& viewport, const LabelMask& matches);

// The images of several lanes, in their order. A crowded lane costs a cache miss or more for each pixel, so
// the next few of those are made meanwhile on other threads. The arguments must outlive it.
class LaneImages {
 public:
  LaneImages(const Scene& scene, std::span<const std::size_t> lanes, const Viewport& viewport,
             const LabelMask& matches)
      : scene_(scene), waiting_(lanes), viewport_(viewport), matches_(matches) {}

  LaneImage next();  // Once for each lane.

 private:
  const Scene& scene_;
  std::span<const std::size_t> waiting_;
  const Viewport& viewport_;
  const LabelMask& matches_;
  std::deque<std::future<LaneImage>> begun_;
};

struct MetricPoint {
  std::int64_t time_ns = 0;
  std::optional<double> value;  // For the time since the point before.
};

// With a sample on either side. Of the samples under one pixel, the least and the greatest are kept.
std::vector<MetricPoint> points_of(const SceneLane& lane, const Viewport& viewport);

}  // namespace gpuwhy::viewer
