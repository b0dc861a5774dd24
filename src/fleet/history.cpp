#include "fleet/history.hpp"

#include <algorithm>
#include <set>

#include "base/calendar.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "diagnosis/diagnose.hpp"
#include "fleet/past.hpp"
#include "render/json_writer.hpp"

namespace gpuwhy::fleet {
namespace {

constexpr std::int64_t kMostValues = 200'000;
constexpr std::array<std::string_view, 3> kStatistics{"avg", "min", "max"};

struct Curve {
  std::string metric;
  std::string node;
  Device device;  // Without a card for a host, and for all cards together.
  std::array<Values, kStatistics.size()> values;
};

class HistoryReader {
 public:
  HistoryReader(Store& store, const PastQuestion& question, std::int64_t points)
      : store_(store),
        filter_(question.filter),
        past_(store, question, points),
        by_card_(!filter_.nodes.empty() || filter_.names_holders()) {}

  Result<std::string> read(const Names& metrics) {
    if (const Status found = past_.find(by_card_); !found) return found.error();
    if (filter_.names_holders()) past_.keep_cards(kMostCardLines);
    const std::size_t cards = past_.card_count();
    if (cards > kMostCardLines)
      return wrong_call(
          strf("that is {} cards, and at most {} are drawn; name fewer nodes", cards, kMostCardLines));
    if (static_cast<std::int64_t>(std::max<std::size_t>(cards, 1) * metrics.size()) * past_.steps().count >
        kMostValues)
      return wrong_call(
          strf("that is more than {} values; ask for fewer metrics, cards or points", kMostValues));
    if (const Status checked = by_card_ ? Ok{} : look_for_rules(); !checked) return checked.error();
    for (const std::string& name : metrics) {
      if (const Status asked = ask(name); !asked) return asked.error();
    }
    if (const Status done = store_.finish(); !done) return done.error();
    if (filter_.names_holders()) drop_cards_with_parts();
    return write(std::ranges::count(metrics, "verdict") > 0);
  }

 private:
  Values* curve(const std::string& metric, const std::string& node, const Device& device,
                std::size_t statistic) {
    Curve& found = curves_[{metric, node, device.card != nullptr ? device.card->gpu.index : -1,
                            device.instance != nullptr ? device.instance->gpu.index : -1}];
    found.metric = metric;
    found.node = node;
    found.device = device;
    return &found.values[statistic];
  }

  // A workload on MIG instances has their lines, and its card's only for what they lack.
  void drop_cards_with_parts() {
    std::set<std::pair<std::string, const Card*>> split;
    for (const auto& [key, line] : curves_) {
      if (line.device.instance != nullptr) split.emplace(line.metric, line.device.card);
    }
    std::erase_if(curves_, [&](const auto& entry) {
      const Curve& line = entry.second;
      return line.device.instance == nullptr && split.contains({line.metric, line.device.card});
    });
  }

  // deploy/prometheus/recording.yml serves a question about pools, if it reaches back far enough.
  Status look_for_rules() {
    if (filter_.tags.size() > filter_.tags.count("pool")) return Ok{};
    store_.ask(strf("count by (metric) ({})", past_.nodes().matchers().select("pool:gpuwhy_gpu:count")),
               {past_.start_ms()}, [this](const Line& line) { recorded_.insert(line.label("metric")); });
    return store_.finish();
  }

  std::optional<std::string> across_cards(GpuMetric metric, std::string_view statistic) const {
    const std::string name(info(metric).name);
    if (recorded_.contains(name)) {
      const auto rule = [&](std::string_view kind, std::string_view function) {
        const std::string series = Matchers(past_.nodes().matchers())
                                       .one_of("metric", {name})
                                       .select(strf("pool:gpuwhy_gpu:{}", kind));
        return strf("{}({})", function,
                    over_time(function, series, std::max<std::int64_t>(past_.window_ms(), 120'000)));
      };
      return statistic == "avg" ? rule("sum", "sum") + " / " + rule("count", "sum")
                                : rule(statistic, statistic);
    }
    Names parts;
    for (const Source source : kSources) {
      if (!past_.nodes().has(source)) continue;
      const auto query = [&](Level level) {
        return reading_query(source, level, metric, statistic, past_.window_ms(), past_.nodes().matchers(),
                             store_.node_label());
      };
      if (const auto cards = query(Level::card)) parts.push_back(*cards);
      // An agent's card that is split leaves its counters to its instances.
      if (source == Source::agent && info(metric).group == MetricGroup::counters)
        parts.push_back(
            strf("{} by ({},gpu) ({})", statistic, store_.node_label(), query(Level::instance).value_or("")));
    }
    return parts.empty() ? std::nullopt : std::optional(strf("{}({})", statistic, join(parts, " or ")));
  }

  Status ask(const std::string& name) {
    const auto of_host = name.starts_with("host_") ? find_metric<HostMetric>(name.substr(5)) : std::nullopt;
    const auto metric = find_metric<GpuMetric>(name);
    const bool is_verdict = name == "verdict";
    if (!of_host && !metric && !is_verdict)
      return wrong_call(strf(
          "there is no metric '{}'; 'gpuwhy metrics' lists them, and the host's start with host_", name));
    if (!metric && !by_card_) return wrong_call(strf("{} needs a node or a workload", name));
    if (is_verdict) ask_verdicts();
    for (std::size_t i = 0; i < kStatistics.size() && !is_verdict; ++i) {
      if (of_host) {
        past_.ask(past_.host_query(*of_host, kStatistics[i]), [=, this](const Line& line) {
          const Node* node = past_.nodes().node_of(Source::agent, line);
          return node != nullptr ? curve(name, node->name, {}, i) : nullptr;
        });
      } else if (by_card_) {
        past_.ask_metric(*metric, kStatistics[i], [=, this](const Device& device, const Line&) {
          return curve(name, device.view->node.name, device, i);
        });
      } else if (auto query = across_cards(*metric, kStatistics[i])) {
        past_.ask(std::move(*query), [=, this](const Line&) { return curve(name, "", {}, i); });
      }
    }
    return Ok{};
  }

  void ask_verdicts() {
    const auto place = [this](const Device& device, const Line& line) {
      return &verdicts_[device.gpu()][line.label("kind")];
    };
    const auto shares = [&](std::string_view metric) {
      return strf("max by ({},gpu,{},kind) ({} > 0)", store_.node_label(), instance_labels_of(Source::agent),
                  over_time("avg", past_.nodes().matchers().select(metric), past_.window_ms()));
    };
    past_.ask_devices(Source::agent, Level::card, shares("gpuwhy_gpu_verdict"), place);
    if (filter_.names_holders())
      past_.ask_devices(Source::agent, Level::instance, shares("gpuwhy_mig_verdict"), place);
    if (past_.nodes().has(Source::dcgm)) past_.ask_for_frames();
  }

  std::string_view verdict_at(const NodeView& view, const Card& card, std::size_t step) {
    const bool of_instance = filter_.names_holders() && !card.instances.empty();
    if (view.node.source == Source::dcgm) {
      const auto gpu = past_.card_at(card, step);
      if (!gpu) return {};
      const Diagnosis found =
          diagnose(Frame{.interval_ns = past_.window_ms() * kNsPerMs, .gpus = {*gpu}}).front();
      return gpuwhy::name_of(
          (of_instance && !found.instances.empty() ? found.instances.front() : found).verdict.kind);
    }
    std::pair<double, std::string_view> commonest{0, ""};
    for (const auto& [kind, shares] : verdicts_[of_instance ? &card.instances.front().gpu : &card.gpu]) {
      if (shares[step]) commonest = std::max(commonest, {*shares[step], kind});
    }
    return commonest.second;
  }

  std::string write(bool with_verdicts) {
    const auto count = static_cast<std::size_t>(past_.steps().count);
    JsonWriter json;
    json.begin_object();
    json.key("schema").integer(1);
    json.key("simulated").boolean(past_.nodes().simulated());
    json.key("start").text(format_utc(past_.start_ms() * kNsPerMs));
    json.key("step_seconds").number(to_seconds(past_.steps().step_ms * kNsPerMs));
    json.key("series").begin_array();
    for (const auto& [key, line] : curves_) {
      json.begin_object();
      json.key("metric").text(line.metric);
      json.key("node").text_or_null(line.node);
      const auto& [view, card, instance] = line.device;
      json.key("gpu").integer(card != nullptr ? std::optional(card->gpu.index) : std::nullopt);
      json.key("uuid").text_or_null(card != nullptr ? card->gpu.uuid : "");
      json.key("instance").integer(instance != nullptr ? std::optional(instance->gpu.index) : std::nullopt);
      for (std::size_t i = 0; i < kStatistics.size(); ++i) {
        json.key(i == 0 ? "mean" : kStatistics[i]).begin_array();
        for (std::size_t step = 0; step < count; ++step)
          json.number(line.values[i].empty() ? Reading() : line.values[i][step]);
        json.end_array();
      }
      json.end_object();
    }
    json.end_array();
    if (with_verdicts) write_verdicts(json);
    json.key("warnings").texts(store_.warnings());
    json.end_object();
    return json.take_line();
  }

  void write_verdicts(JsonWriter& json) {
    json.key("verdicts").begin_array();
    for (const NodeView& view : past_.views()) {
      for (const auto& [index, card] : view.cards) {
        json.begin_object();
        json.key("node").text(view.node.name);
        json.key("gpu").integer(index);
        json.key("kinds").begin_array();
        for (std::size_t step = 0; step < static_cast<std::size_t>(past_.steps().count); ++step)
          json.text_or_null(verdict_at(view, card, step));
        json.end_array();
        json.end_object();
      }
    }
    json.end_array();
  }

  Store& store_;
  const Filter& filter_;
  Past past_;
  bool by_card_;
  std::set<std::string> recorded_;
  std::map<std::tuple<std::string, std::string, int, int>, Curve> curves_;
  std::map<const Gpu*, std::map<std::string, Values>> verdicts_;  // The share of each step, by kind.
};

}  // namespace

Result<PastQuestion> read_past_question(const Parameters& parameters, std::int64_t now_ms,
                                        std::string_view prefix) {
  auto filter = read_filter(parameters, prefix);
  if (!filter) return filter.error();
  const auto list = parameters.find("gpu");
  auto cards = list != parameters.end() ? GpuSelection::parse(list->second) : GpuSelection();
  if (!cards) return wrong_call(cards.error().message);
  if (!cards->empty() && filter->nodes.empty()) return wrong_call(strf("{0}gpu needs {0}node", prefix));
  const auto range = read_range(parameters, now_ms, 3'600'000, prefix);
  if (!range) return range.error();
  return PastQuestion{std::move(*filter), std::move(*cards), *range};
}

Result<std::string> history_json(Store& store, const PastQuestion& question, const Names& metrics,
                                 std::int64_t points) {
  return HistoryReader(store, question, points).read(metrics);
}

}  // namespace gpuwhy::fleet
