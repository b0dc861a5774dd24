#include "viewer/answers.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "viewer/details.hpp"

namespace gpuwhy::viewer {
namespace {

// As in protocol.ts.
constexpr int kUnmatched = 32;
constexpr double kFull = 32;
// More than fits on a slice or in a tooltip. Details and totals give the whole name.
constexpr std::size_t kViewNameBytes = 400;

template <typename Items, typename Write>
void write_array(JsonWriter& json, const Items& items, const Write& write) {
  json.begin_array();
  for (const auto& item : items) write(item);
  json.end_array();
}

template <typename Items, typename Write>
void write_objects(JsonWriter& json, const Items& items, const Write& write) {
  write_array(json, items, [&](const auto& item) {
    json.begin_object();
    write(item);
    json.end_object();
  });
}

void write_range(JsonWriter& json, TimeRange range) {
  json.key("from").integer(range.from_ns);
  json.key("to").integer(range.to_ns);
}

void write_event(JsonWriter& json, const Scene& scene, Spot spot) {
  json.begin_object();
  json.key("lane").integer(spot.lane);
  json.key("index").integer(spot.index);
  write_range(json, scene.time(spot));
  json.key("name").text(scene.label(spot).name);
  json.key("tone").integer(static_cast<int>(scene.label(spot).hue));
  json.end_object();
}

void write_totals(JsonWriter& json, const Scene& scene, const std::vector<LabelTotal>& totals) {
  write_objects(json.key("totals"), totals, [&](const LabelTotal& total) {
    json.key("name").text(scene.labels[total.label].name);
    json.key("tone").integer(static_cast<int>(scene.labels[total.label].hue));
    json.key("count").integer(total.count);
    json.key("ns").integer(static_cast<std::int64_t>(std::min(total.ns, 9e18)));
  });
}

// An event; else a gap; else a stretch of the device's time.
void write_place(JsonWriter& json, const Scene& scene, const trace::TraceFinding& finding) {
  std::optional<Spot> spot = scene.spot_of(finding.event);
  const TimeRange range = spot ? scene.time(*spot) : TimeRange{finding.start_ns, finding.end_ns};
  const auto& devices = scene.summary.devices;
  const auto device = std::ranges::find(devices, finding.device, &trace::DeviceSummary::device);
  if (!spot && (device == devices.end() || range.length_ns() <= 0)) return json.null();
  const std::size_t lane =
      spot ? spot->lane : scene.gap_lanes[static_cast<std::size_t>(device - devices.begin())];
  if (!spot) {
    const auto [begin, end] = scene.lanes[lane].touching(range);
    if (end - begin == 1 && scene.lanes[lane].time(begin).length_ns() >= range.length_ns())
      spot = {lane, begin};
  }
  json.begin_object();
  write_range(json, range);
  json.key("lane").integer(lane);
  json.key("index").integer(spot ? std::optional(spot->index) : std::nullopt);
  json.end_object();
}

void write_groups(JsonWriter& json, const Scene& scene) {
  constexpr std::string_view kKinds[] = {"events", "gaps", "metric"};
  write_objects(json.key("groups"), scene.groups, [&](const RowGroup& group) {
    json.key("title").text(group.title);
    json.key("note").text(group.note);
    write_objects(json.key("rows"), group.rows, [&](const SceneRow& row) {
      json.key("title").text(row.title);
      json.key("kind").text(kKinds[static_cast<std::size_t>(row.kind)]);
      json.key("lane").integer(row.lane);
      json.key("depth").integer(row.depth);
      json.key("metric").text(row.kind == RowKind::metric ? scene.lanes[row.lane].metric->name : "");
      json.key("top").number(row.top);
    });
  });
}

}  // namespace

void write_overview(JsonWriter& json, const Scene& scene) {
  json.begin_object();
  json.key("title").text(scene.title);
  json.key("simulated").boolean(scene.timeline.simulated);
  json.key("span_ns").integer(scene.timeline.end_ns);
  json.key("event_count").integer(scene.timeline.events.size());
  json.key("warnings").texts(scene.warnings);
  json.key("verdict").text(scene.summary.verdict.message);
  write_objects(json.key("findings"), scene.summary.findings, [&](const trace::TraceFinding& finding) {
    json.key("title").text(finding.message);
    json.key("advice").text(finding.advice);
    json.key("saving_ns").integer(finding.saving_ns);
    write_place(json.key("place"), scene, finding);
  });
  write_objects(json.key("tones"), kHues, [&](const HueText& hue) {
    json.key("key").text(hue.key);
    json.key("label").text(hue.label);
    json.key("section").text(hue.section);
  });
  write_objects(json.key("devices"), scene.gap_lanes, [&](std::size_t lane) {
    const trace::DeviceSummary& device = *scene.lanes[lane].device;
    json.key("title").text(scene.timeline.label(scene.timeline.devices[device.device]));
    json.key("lane").integer(lane);
    write_range(json, {device.start_ns, device.start_ns + device.span_ns});
  });
  write_groups(json, scene);
  json.end_object();
}

void write_points(JsonWriter& json, const std::vector<MetricPoint>& points) {
  write_array(json.key("points"), points, [&](const MetricPoint& point) {
    json.begin_array();
    json.integer(point.time_ns);
    point.value ? json.number(*point.value) : json.null();
    json.end_array();
  });
}

std::string overview_json(const Scene& scene) {
  JsonWriter json;
  write_overview(json, scene);
  return json.take_line();
}

std::string view_json(const Scene& scene, const Viewport& viewport, std::span<const std::size_t> lanes,
                      const LabelMask& matches) {
  const auto tone_of = [&](std::uint32_t label) {
    return static_cast<int>(scene.labels[label].hue) +
           (matches.empty() || matches[label] != 0 ? 0 : kUnmatched);
  };
  const double pixel_ns =
      static_cast<double>(viewport.range.length_ns()) / static_cast<double>(viewport.width);
  std::unordered_map<std::uint32_t, std::size_t> positions;
  std::vector<std::string_view> names;
  LaneImages images(scene, lanes, viewport, matches);
  JsonWriter json;
  json.begin_object();
  write_range(json, viewport.range);
  json.key("width").integer(viewport.width);
  write_objects(json.key("lanes"), lanes, [&](std::size_t number) {
    const SceneLane& lane = scene.lanes[number];
    const LaneImage image = images.next();
    json.key("lane").integer(number);
    write_array(json.key("slices"), image.slices, [&](std::size_t index) {
      const std::uint32_t label = lane.labels()[index];
      const auto [position, added] = positions.try_emplace(label, names.size());
      if (added) names.push_back(scene.labels[label].name.substr(0, kViewNameBytes));
      json.begin_array();
      json.integer(index);
      json.integer(lane.time(index).from_ns);
      json.integer(lane.time(index).to_ns);
      json.integer(position->second);
      json.integer(tone_of(label));
      json.end_array();
    });
    std::string columns;
    for (const PixelColumn& column : image.columns) {
      const double fill = std::clamp(std::round(kFull * column.filled_ns / pixel_ns), 1.0, kFull);
      columns += static_cast<char>('0' + (column.longest_ns < 0 ? 0 : static_cast<int>(fill)));
      columns += static_cast<char>('0' + (column.longest_ns < 0 ? 0 : tone_of(column.label)));
    }
    json.key("columns").text(columns);
    write_points(json, points_of(lane, viewport));
  });
  write_array(json.key("names"), names, [&](std::string_view name) { json.text(name); });
  json.end_object();
  return json.take_line();
}

std::string event_json(const Scene& scene, std::optional<Spot> spot) {
  JsonWriter json;
  spot ? write_event(json, scene, *spot) : json.null();
  return json.take_line();
}

std::string details_json(const Scene& scene, Spot spot) {
  const EventDetails details = details_of(scene, spot);
  JsonWriter json;
  json.begin_object();
  write_event(json.key("event"), scene, spot);
  write_array(json.key("facts"), details.facts,
              [&](const EventFact& fact) { json.texts({std::string(fact.label), fact.value}); });
  write_objects(json.key("links"), details.links, [&](const EventLink& link) {
    json.key("role").text(link.role);
    write_event(json.key("event"), scene, link.spot);
  });
  json.key("more_links").integer(details.more_links);
  json.end_object();
  return json.take_line();
}

std::string summary_json(const Scene& scene, const RangeSummary& summary) {
  JsonWriter json;
  json.begin_object();
  write_array(json.key("idle_ns"), summary.idle_ns, [&](const auto& by_hue) {
    write_array(json, by_hue, [&](std::int64_t ns) { json.integer(ns); });
  });
  write_totals(json, scene, summary.totals);
  json.end_object();
  return json.take_line();
}

std::string search_json(const Scene& scene, const SearchResult& result) {
  JsonWriter json;
  json.begin_object();
  json.key("count").integer(result.count);
  write_totals(json, scene, result.totals);
  json.end_object();
  return json.take_line();
}

}  // namespace gpuwhy::viewer
