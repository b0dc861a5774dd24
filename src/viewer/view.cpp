#include "viewer/view.hpp"

#include <algorithm>
#include <cmath>

namespace gpuwhy::viewer {
namespace {

class PixelGrid {
 public:
  explicit PixelGrid(const Viewport& viewport)
      : viewport_(viewport),
        pixel_ns_(static_cast<double>(viewport.range.length_ns()) / static_cast<double>(viewport.width)) {}

  bool is_wide(TimeRange time) const {
    return static_cast<double>(time.length_ns()) >= kSlicePixels * pixel_ns_;
  }

  std::size_t column_of(std::int64_t time_ns) const {
    return static_cast<std::size_t>(
        std::clamp(offset(time_ns) / pixel_ns_, 0.0, static_cast<double>(viewport_.width - 1)));
  }

  // The first nanosecond that is not in it.
  std::int64_t end_of(std::size_t column) const {
    if (column + 1 == viewport_.width) return viewport_.range.to_ns;
    return viewport_.range.from_ns + static_cast<std::int64_t>(std::ceil(edge(column + 1)));
  }

  double part_in(std::size_t column, TimeRange time) const {
    return std::min(edge(column + 1), offset(time.to_ns)) - std::max(edge(column), offset(time.from_ns));
  }

 private:
  double offset(std::int64_t time_ns) const { return static_cast<double>(time_ns - viewport_.range.from_ns); }
  double edge(std::size_t column) const { return static_cast<double>(column) * pixel_ns_; }

  Viewport viewport_;
  double pixel_ns_;
};

class ColumnPainter {
 public:
  ColumnPainter(const Lane& lane, const PixelGrid& grid, const LabelMask& matches,
                std::vector<PixelColumn>& columns)
      : lane_(lane), grid_(grid), matches_(matches), columns_(columns) {}

  // All start in that column. Only the first can begin before it, and only the last can reach beyond it.
  void paint(std::size_t column, IndexRange events) {
    spread(column, events.begin);
    if (events.end - events.begin > 2) fill(column, {events.begin + 1, events.end - 1});
    if (events.end - events.begin > 1) spread(column, events.end - 1);
  }

 private:
  bool matches(std::uint32_t label) const { return !matches_.empty() && matches_[label] != 0; }

  void add(std::size_t at, double filled_ns, std::size_t event) {
    PixelColumn& column = columns_[at];
    const std::uint32_t label = lane_.labels()[event];
    const std::int64_t length_ns = lane_.time(event).length_ns();
    column.filled_ns += filled_ns;
    if (column.longest_ns < 0 ||
        std::pair(matches(label), length_ns) > std::pair(matches(column.label), column.longest_ns)) {
      column.longest_ns = length_ns;
      column.label = label;
    }
  }

  void spread(std::size_t first, std::size_t event) {
    const TimeRange time = lane_.time(event);
    add(first, std::max(0.0, grid_.part_in(first, time)), event);
    for (std::size_t column = first + 1; column < columns_.size() && grid_.part_in(column, time) > 0;
         ++column)
      add(column, grid_.part_in(column, time), event);
  }

  void fill(std::size_t column, IndexRange events) {
    const Digest digest = lane_.digest(events);
    add(column, static_cast<double>(digest.total_ns), digest.longest);
    if (matches_.empty() || matches(columns_[column].label)) return;
    const auto labels = lane_.labels();
    for (std::size_t event = events.begin; event < events.end; ++event) {
      if (matches_[labels[event]] != 0) return add(column, 0, event);
    }
  }

  const Lane& lane_;
  const PixelGrid& grid_;
  const LabelMask& matches_;
  std::vector<PixelColumn>& columns_;
};

}  // namespace

LaneImage image_of(const Lane& lane, const Viewport& viewport, const LabelMask& matches) {
  LaneImage image;
  const PixelGrid grid(viewport);
  ColumnPainter painter(lane, grid, matches, image.columns);
  for (auto [index, end] = lane.touching(viewport.range); index < end;) {
    if (grid.is_wide(lane.time(index))) {
      image.slices.push_back(index++);
      continue;
    }
    const std::size_t column = grid.column_of(lane.time(index).from_ns);
    std::size_t next = std::min(end, lane.first_from(grid.end_of(column), index + 1));
    if (grid.is_wide(lane.time(next - 1))) --next;
    image.columns.resize(viewport.width);
    painter.paint(column, {index, next});
    index = next;
  }
  return image;
}

LaneImage LaneImages::next() {
  constexpr std::size_t kLanesAhead = 8;
  for (; !waiting_.empty() && begun_.size() < kLanesAhead; waiting_ = waiting_.subspan(1)) {
    const Lane& lane = scene_.lanes[waiting_.front()];
    const auto [begin, end] = lane.touching(viewport_.range);
    // With both policies it is deferred only if no thread can be had.
    const auto policy = end - begin > 2 * viewport_.width ? std::launch::async | std::launch::deferred
                                                          : std::launch::deferred;
    begun_.push_back(std::async(policy, [this, &lane] { return image_of(lane, viewport_, matches_); }));
  }
  LaneImage image = begun_.front().get();
  begun_.pop_front();
  return image;
}

std::vector<MetricPoint> points_of(const SceneLane& lane, const Viewport& viewport) {
  if (lane.metric == nullptr) return {};
  const auto& samples = lane.metric->samples;
  auto begin = std::ranges::lower_bound(samples, viewport.range.from_ns, {}, &trace::MetricSample::time_ns);
  auto end = std::ranges::lower_bound(samples, viewport.range.to_ns, {}, &trace::MetricSample::time_ns);
  if (begin != samples.begin()) --begin;
  if (end != samples.end()) ++end;

  const PixelGrid grid(viewport);
  std::vector<MetricPoint> points;
  for (auto at = begin; at != end;) {
    if (at != begin && at->time_ns - at[-1].time_ns > lane.longest_period_ns)
      points.push_back({at->time_ns - lane.longest_period_ns / 4, std::nullopt});
    const std::int64_t until_ns = at == begin ? INT64_MIN : grid.end_of(grid.column_of(at->time_ns));
    const auto next =
        std::find_if(at + 1, end, [&](const auto& sample) { return sample.time_ns >= until_ns; });
    const auto [least, most] = std::ranges::minmax_element(at, next, {}, &trace::MetricSample::value);
    points.push_back({at->time_ns, std::min(least, most)->value});
    if (next - at > 1) points.push_back({next[-1].time_ns, std::max(least, most)->value});
    at = next;
  }
  return points;
}

}  // namespace gpuwhy::viewer
