#include "power/output.hpp"

#include <algorithm>
#include <cmath>

#include "base/calendar.hpp"
#include "base/format.hpp"
#include "base/safe_text.hpp"
#include "base/text.hpp"
#include "render/page.hpp"

namespace gpuwhy::power {
namespace {

Page page_for(const Terminal& terminal, bool simulated) {
  Page page(terminal);
  if (simulated) page.add("SIMULATED", Tone::warning).add(": these are not real cards", Tone::dim).end_line();
  return page;
}

void begin_document(JsonWriter& json, bool simulated) {
  json.key("schema").integer(1);
  json.key("simulated").boolean(simulated);
}

void begin_card(JsonWriter& json, const Card& card) {
  json.begin_object();
  json.key("index").integer(card.index);
  json.key("uuid").text_or_null(card.uuid);
  json.key("name").text_or_null(card.name);
}

std::string whole_watts(Reading watts) { return watts ? format_watts(std::round(*watts)) : "-"; }

void add_bar(Page& page, double part, int width, Tone tone) {
  const int filled = std::clamp(static_cast<int>(std::lround(part * width)), 0, width);
  std::string bar;
  for (int cell = 0; cell < filled; ++cell) bar += "━";
  page.gap(1).left(bar, width, tone);
}

std::string measure_of(const Curve& curve) {
  if (const auto& own = curve.points.front().measured.throughput)
    return strf("{}/s, from {}", own->unit, own->source);
  std::vector<std::string> names;
  names.reserve(curve.proxies.size());
  for (const Proxy proxy : curve.proxies) names.emplace_back(info_of(proxy).description);
  return join(names, " and ");
}

// Whether the cards had the best limit before the sweep.
bool had_best(const Tuning& tuning) {
  const double best_watts = tuning.curve.points[tuning.curve.best].limit_watts;
  return std::ranges::all_of(tuning.cards,
                             [&](const Card& card) { return same_limit(*card.limit_watts, best_watts); });
}

std::string recommendation(const Tuning& tuning) {
  const Curve& curve = tuning.curve;
  const Point& first = curve.points.front();
  const Point& best = curve.points[curve.best];
  const char* verb = tuning.applied ? "Now set to" : "The best limit is";
  if (curve.best == 0) {
    return strf("{} {}: no lower limit saves power within a slowdown of {:.3g} %.",
                had_best(tuning) ? "Keep" : verb, format_watts(first.limit_watts), curve.max_slowdown * 100);
  }
  return strf(
      "{} {}: against {} the job is {:.1f} % slower, draws {:.0f} % less power, and does {:.0f} % more work "
      "per watt.",
      verb, format_watts(best.limit_watts), format_watts(first.limit_watts),
      std::max(0.0, 1 - best.speed) * 100,
      (1 - *best.measured.power_watts / *first.measured.power_watts) * 100, (best.efficiency - 1) * 100);
}

void add_curve(Page& page, const Tuning& tuning) {
  const Curve& curve = tuning.curve;
  const bool own = curve.proxies.empty();
  const int bar = std::clamp((page.columns() - (own ? 64 : 54)) / 2, 0, 24);
  page.right("LIMIT", 7, Tone::dim).right("DRAW", 8, Tone::dim).right("CLOCK", 10, Tone::dim);
  if (own) page.right("RATE", 10, Tone::dim);
  page.right("SPEED", 9, Tone::dim).gap(bar + 1).right("PER WATT", 10, Tone::dim).end_line();
  const double top_speed = std::ranges::max(curve.points, {}, &Point::speed).speed;
  const double top_efficiency = std::ranges::max(curve.points, {}, &Point::efficiency).efficiency;
  for (const Point& point : curve.points) {
    const bool best = &point == &curve.points[curve.best];
    const Tone tone = best ? Tone::strong : Tone::plain;
    const Measurement& m = point.measured;
    page.right(format_watts(point.limit_watts), 7, tone);
    page.right(whole_watts(m.power_watts.over(static_cast<double>(tuning.cards.size()))), 8, tone);
    page.right(m.sm_clock_hertz ? format_megahertz(*m.sm_clock_hertz) : "-", 10, tone);
    if (own) page.right(strf("{:.6g}", *m.throughput->per_second), 10, tone);
    page.right(strf("{:.1f} %", point.speed * 100), 9, tone);
    add_bar(page, point.speed / top_speed, bar,
            1 - point.speed > curve.max_slowdown ? Tone::warning : Tone::good);
    page.right(strf("{:.0f} %", point.efficiency * 100), 10, tone);
    add_bar(page, point.efficiency / top_efficiency, bar, Tone::info);
    page.add(best ? " < best" : "", Tone::strong).end_line();
  }
}

}  // namespace

void write_card_names(JsonWriter& json, std::span<const Card> cards) {
  json.key("gpus").begin_array();
  for (const Card& card : cards) {
    begin_card(json, card);
    json.end_object();
  }
  json.end_array();
}

std::string index_list(std::span<const Card> cards) {
  std::vector<std::string> indices;
  for (const Card& card : cards) indices.push_back(std::to_string(card.index));
  return join(indices, ",");
}

std::string overview_text(const Overview& overview, const Terminal& terminal) {
  Page page = page_for(terminal, overview.simulated);
  int name_width = 4;
  for (const Card& card : overview.cards)
    name_width = std::max(name_width, display_width(printable(card.name)));
  name_width = std::clamp(page.columns() - 52, 4, name_width);
  page.add("GPU ", Tone::dim).left("NAME", name_width, Tone::dim).right("DRAW", 8, Tone::dim);
  page.right("LIMIT", 9, Tone::dim).right("OF DEFAULT", 17, Tone::dim).add("  RANGE", Tone::dim).end_line();
  for (const Card& card : overview.cards) {
    page.right(std::to_string(card.index), 3).gap(1).left(card.name, name_width);
    page.right(whole_watts(card.draw_watts), 8);
    if (!card.obstacle.empty()) {
      page.gap(4).add(card.obstacle, card.readable ? Tone::dim : Tone::bad).end_line();
      continue;
    }
    const Tone tone = same_limit(*card.limit_watts, *card.default_watts) ? Tone::plain : Tone::warning;
    page.right(format_watts(card.limit_watts), 9, tone);
    page.right(strf("{} of {}", format_percent(*card.limit_watts / *card.default_watts),
                    format_watts(card.default_watts)),
               17, tone);
    page.add(strf("  {:g}-{}", *card.min_watts, format_watts(card.max_watts))).end_line();
  }
  if (overview.changes.empty()) return page.text();
  page.end_line();
  page.add("Latest changes", Tone::strong).end_line();
  for (const LoggedChange& change : overview.changes) {
    page.add(format_local(change.time_ns), Tone::dim);
    page.add(strf("  GPU {}  {} → {}  ", change.gpu, format_watts(change.from_watts),
                  format_watts(change.to_watts)));
    page.paragraph(strf("{}: {}{}", change.who, change.reason, change.simulated ? " (simulated)" : ""),
                   Tone::dim);
  }
  return page.text();
}

void write_overview_fields(JsonWriter& json, const Overview& overview) {
  begin_document(json, overview.simulated);
  json.key("gpus").begin_array();
  for (const Card& card : overview.cards) {
    begin_card(json, card);
    json.key("settable").boolean(card.obstacle.empty());
    json.key("obstacle").text_or_null(card.obstacle);
    json.key("power_watts").number(card.draw_watts);
    json.key("power_limit_watts").number(card.limit_watts);
    json.key("power_default_limit_watts").number(card.default_watts);
    json.key("power_min_limit_watts").number(card.min_watts);
    json.key("power_max_limit_watts").number(card.max_watts);
    json.end_object();
  }
  json.end_array();
  json.key("changes").begin_array();
  for (const LoggedChange& change : overview.changes) {
    json.begin_object();
    json.key("time").text(format_utc(change.time_ns));
    json.key("user").text(change.who);
    json.key("gpu").integer(change.gpu);
    json.key("uuid").text(change.uuid);
    json.key("from_watts").number(change.from_watts);
    json.key("to_watts").number(change.to_watts);
    json.key("reason").text(change.reason);
    json.key("simulated").boolean(change.simulated);
    json.end_object();
  }
  json.end_array();
}

std::string outcome_text(const Outcome& outcome, const Terminal& terminal) {
  Page page = page_for(terminal, outcome.simulated);
  double total = 0;
  for (const Change& change : outcome.plan) {
    total += change.to_watts;
    page.add(strf("GPU {}  ", change.card.index));
    if (same_limit(*change.from_watts, change.to_watts)) {
      page.add("stays at " + format_watts(change.to_watts), Tone::dim);
    } else {
      page.add(format_watts(change.from_watts) + " → ").add(format_watts(change.to_watts), Tone::strong);
    }
    page.add(strf("  ({} of its default)", format_percent(change.to_watts / *change.card.default_watts)),
             Tone::dim);
    page.end_line();
  }
  if (outcome.plan.size() > 1) page.add(strf("{} in all", format_watts(total))).end_line();
  if (outcome.dry_run) page.add("Dry run: nothing was changed.", Tone::warning).end_line();
  return page.text();
}

std::string outcome_json(const Outcome& outcome) {
  JsonWriter json;
  json.begin_object();
  begin_document(json, outcome.simulated);
  json.key("dry_run").boolean(outcome.dry_run);
  json.key("gpus").begin_array();
  for (const Change& change : outcome.plan) {
    begin_card(json, change.card);
    json.key("from_watts").number(change.from_watts);
    json.key("to_watts").number(change.to_watts);
    json.end_object();
  }
  json.end_array();
  json.end_object();
  return json.take_line();
}

std::string tuning_text(const Tuning& tuning, const Terminal& terminal) {
  const Curve& curve = tuning.curve;
  Page page = page_for(terminal, tuning.simulated);
  page.paragraph(recommendation(tuning), Tone::strong);
  if (!curve.steady()) {
    page.paragraph(
        strf("Do not rely on this: at {} the job's speed changed by {:+.1f} % from the start to the end. "
             "Tune again with a longer --window.",
             format_watts(curve.points.front().limit_watts), curve.drift * 100),
        Tone::warning);
  }
  page.end_line();
  add_curve(page, tuning);
  page.end_line();
  page.paragraph(
      strf("{} {} ({}); limit and draw are for each card.", tuning.cards.size() > 1 ? "GPUs" : "GPU",
           index_list(tuning.cards), tuning.cards.front().name),
      Tone::dim);
  const bool by_clock = std::ranges::count(curve.proxies, Proxy::clock) > 0;
  page.paragraph(
      curve.proxies.empty()
          ? strf("Speed is {}.", measure_of(curve))
          : strf("Speed is a proxy: {}{}. For the job's own throughput, add --log or --app-metrics.",
                 measure_of(curve),
                 by_clock ? ", which overstates the loss of a job that waits for memory" : ""),
      Tone::dim);
  if (!tuning.applied) page.paragraph("The limits are back as they were.");
  if (!tuning.applied && !had_best(tuning)) {
    page.paragraph(strf("To use it: sudo gpuwhy power set {:g}W --gpu {}",
                        curve.points[curve.best].limit_watts, index_list(tuning.cards)));
  }
  return page.text();
}

std::string tuning_json(const Tuning& tuning) {
  const Curve& curve = tuning.curve;
  JsonWriter json;
  json.begin_object();
  begin_document(json, tuning.simulated);
  json.key("dry_run").boolean(false);
  write_card_names(json, tuning.cards);
  json.key("measure").text(measure_of(curve));
  json.key("proxy").boolean(!curve.proxies.empty());
  json.key("max_slowdown_ratio").number(curve.max_slowdown);
  json.key("recommended_limit_watts").number(curve.points[curve.best].limit_watts);
  json.key("applied").boolean(tuning.applied);
  json.key("steady").boolean(curve.steady());
  json.key("drift_ratio").number(curve.drift);
  json.key("points").begin_array();
  for (const Point& point : curve.points) {
    const Measurement& m = point.measured;
    const Reading rate = m.throughput ? m.throughput->per_second : Reading();
    json.begin_object();
    json.key("limit_watts").number(point.limit_watts);
    json.key("power_watts").number(m.power_watts.over(static_cast<double>(tuning.cards.size())));
    json.key("sm_clock_hertz").number(m.sm_clock_hertz);
    json.key("temperature_celsius").number(m.temperature_celsius);
    json.key("throughput_per_second").number(rate);
    json.key("throughput_per_joule").number(rate.over(m.power_watts));
    json.key("speed_ratio").number(point.speed);
    json.key("efficiency_ratio").number(point.efficiency);
    json.end_object();
  }
  json.end_array();
  json.end_object();
  return json.take_line();
}

}  // namespace gpuwhy::power
