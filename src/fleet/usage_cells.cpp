#include "fleet/usage_cells.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/text.hpp"
#include "fleet/jobs.hpp"
#include "fleet/usage_queries.hpp"

namespace gpuwhy::fleet {
namespace {

using ledger::Layer;
using ledger::Period;

constexpr std::size_t kMostCuts = 2000;

class CellReader {
 public:
  CellReader(Store& store, const Nodes& nodes, const Filter& filter, const ledger::Terms& terms,
             ledger::UsageReport& report)
      : store_(store), nodes_(nodes), filter_(filter), terms_(terms), report_(report), query_(report.query) {}

  Result<UsageCells> read() {
    if (const Status cut = cut_windows(); !cut) return cut.error();
    ask_cards();
    ask_prices();
    if (const Status done = store_.finish(); !done) return done.error();
    if (const Status listed = list_cards(); !listed) return listed.error();
    settle_prices();
    if (nodes_.has(Source::agent)) ask_agents();
    if (nodes_.has(Source::dcgm)) ask_dcgm();
    if (const Status done = store_.finish(); !done) return done.error();
    return std::move(found_);
  }

 private:
  bool involves_holders() const {
    return std::ranges::any_of(std::array{Layer::workload, Layer::user, Layer::project, Layer::account},
                               [&](Layer layer) { return involves(query_, layer); });
  }
  bool prices_differ() const { return !report_.prices.per_gpu_hour.empty() && found_.models.size() > 1; }

  // At most a day each: a counter that starts again has been away for that long.
  Status cut_windows() {
    const std::int64_t days = (report_.until_ms - report_.since_ms) / kWholeDayMs;
    report_.timeline_period = days < 4 ? Period::hour : days <= 100 ? Period::day : Period::week;
    std::vector<Period> periods;
    if (query_.period) periods.push_back(*query_.period);
    if (query_.timeline) periods.push_back(report_.timeline_period);
    for (found_.cuts_ms = {report_.since_ms}; found_.cuts_ms.back() < report_.until_ms;) {
      const std::int64_t start_ms = found_.cuts_ms.back();
      std::int64_t end_ms = report_.until_ms;
      for (const Period period : periods) end_ms = std::min(end_ms, query_.zone.end_of(period, start_ms));
      if (end_ms - start_ms > kWholeDayMs) end_ms = (start_ms / kWholeDayMs + 1) * kWholeDayMs;
      if (terms_.prices_since_ms > start_ms) end_ms = std::min(end_ms, *terms_.prices_since_ms);
      found_.cuts_ms.push_back(std::max(end_ms, start_ms + 1));
      if (found_.cuts_ms.size() > kMostCuts)
        return wrong_call(strf(
            "that is more than {} hours or days to ask a store for; choose a shorter period", kMostCuts));
    }
    return Ok{};
  }

  void ask_cards() {
    const std::int64_t window_ms =
        std::max(report_.until_ms - report_.since_ms, store_.settings().window_ms());
    for (const Source source : kSources) {
      if (!nodes_.has(source)) continue;
      const bool agent = source == Source::agent;
      const std::string series =
          nodes_.matchers().select(agent ? "gpuwhy_gpu_info" : presence_metric(source));
      store_.ask(strf("max by ({},gpu,{}) ({})", store_.node_label(), agent ? "uuid,name" : "UUID,modelName",
                      over_time("last", series, window_ms)),
                 {report_.until_ms}, [this, source, agent](const Line& line) {
                   const Node* node = nodes_.node_of(source, line);
                   if (node == nullptr || !line.gpu()) return;
                   found_.cards.try_emplace(
                       {node->name, *line.gpu()},
                       ledger::CardRecord{line.label(agent ? "uuid" : "UUID"), *line.gpu(),
                                          line.label(agent ? "name" : "modelName"), node->name});
                 });
    }
  }

  // Each window has the prices that the agents last had in it.
  void ask_prices() {
    if (!nodes_.has(Source::agent) ||
        (terms_.prices.any() && terms_.prices_since_ms.value_or(0) <= report_.since_ms))
      return;
    const auto make = [this](const Grouping& each) {
      std::vector<SumQuery> queries;
      for (const auto& [sum, metric] : {std::pair(ledger::Sum::allocated, "gpuwhy_usage_gpu_price"),
                                        std::pair(ledger::Sum::energy_joules, "gpuwhy_usage_energy_price")}) {
        const std::int64_t window_ms = std::max(each.window_ms, store_.settings().window_ms());
        queries.push_back({Book::held, sum,
                           strf("max by (model,currency) ({})",
                                over_time("last", each.matchers.select(metric), window_ms))});
      }
      return queries;
    };
    ask_sums(Source::agent, grouping_by({}), make,
             [this](const CellKey& key, const SumQuery& query, const Line& line, double price) {
               ledger::Prices& prices = agents_prices_[key.window];
               mixed_currencies_ =
                   mixed_currencies_ || (prices.any() && prices.currency != line.label("currency"));
               prices.currency = line.label("currency");
               if (query.sum == ledger::Sum::energy_joules) prices.per_kwh = price;
               if (query.sum == ledger::Sum::allocated) prices.per_gpu_hour[key.model] = price;
             });
  }

  void settle_prices() {
    ledger::PriceHistory& history = report_.price_history;
    if (mixed_currencies_) {
      agents_prices_.clear();
      report_.notes.emplace_back(
          "The agents' prices are in several currencies. Give one set of prices with --config.");
    }
    // A model whose nodes were away for a day has not lost its price, nor has a new one changed any.
    const auto fill_from = [](ledger::Prices& prices, const ledger::Prices& other) {
      if (prices.currency == other.currency)
        prices.per_gpu_hour.insert(other.per_gpu_hour.begin(), other.per_gpu_hour.end());
    };
    for (auto at = agents_prices_.begin(); at != agents_prices_.end(); ++at) {
      if (at != agents_prices_.begin()) fill_from(at->second, std::prev(at)->second);
    }
    for (auto at = agents_prices_.rbegin(); at != agents_prices_.rend(); ++at) {
      if (at != agents_prices_.rbegin()) fill_from(at->second, std::prev(at)->second);
    }
    for (const auto& [window, prices] : agents_prices_) history.change(found_.cuts_ms[window], prices);
    if (terms_.prices.any()) history.change(terms_.prices_since_ms.value_or(0), terms_.prices);
    report_.settle_prices();
  }

  Status list_cards() {
    const auto wanted = query_.filters.find(Layer::card);
    for (const Node& node : nodes_.all()) {
      for (auto entry = found_.cards.lower_bound({node.name, 0});
           entry != found_.cards.end() && entry->first.first == node.name; ++entry) {
        const ledger::CardRecord& card = entry->second;
        const auto names_it = [&](const std::string& name) {
          return parse_unsigned(name) ? name == std::to_string(card.index)
                                      : to_lower(card.uuid).starts_with(to_lower(name));
        };
        if (wanted != query_.filters.end() && std::ranges::none_of(wanted->second, names_it)) continue;
        if (!found_.positions.try_emplace(entry->first, report_.cards.size()).second) continue;
        report_.cards.push_back(card);
        found_.models.insert(card.model);
      }
    }
    if (wanted != query_.filters.end() && report_.cards.empty())
      return wrong_call(strf("these nodes have no GPU {}", join(wanted->second, ", ")));
    return Ok{};
  }

  // Windows of one length that end on its multiples go into one query.
  void ask_sums(Source source, Grouping grouping,
                const std::function<std::vector<SumQuery>(const Grouping&)>& make,
                const std::function<void(const CellKey&, const SumQuery&, const Line&, double)>& take) {
    for (std::size_t first = 0, end = 1; end < found_.cuts_ms.size(); first = end++) {
      const std::int64_t window_ms = grouping.window_ms = found_.cuts_ms[end] - found_.cuts_ms[first];
      while (found_.cuts_ms[end] % window_ms == 0 && end + 1 < found_.cuts_ms.size() &&
             found_.cuts_ms[end + 1] - found_.cuts_ms[end] == window_ms)
        ++end;
      const Steps steps{found_.cuts_ms[end], window_ms, static_cast<std::int64_t>(end - first)};
      for (const SumQuery& query : make(grouping)) {
        store_.ask(query.promql, steps, [=, this](const Line& line) {
          CellKey key = key_of(source, line);
          for (const Point& point : line.points) {
            const auto position = steps.position_of(point);
            key.window = first + position.value_or(0);
            if (position) take(key, query, line, point.value);
          }
        });
      }
    }
  }
  void ask_cells(Source source, const Grouping& grouping,
                 const std::function<std::vector<SumQuery>(const Grouping&)>& make) {
    ask_sums(source, grouping, make,
             [this](const CellKey& key, const SumQuery& query, const Line& line, double value) {
               Cell& cell = found_.cells[key];
               if (query.book != Book::verdicts) {
                 (query.book == Book::held          ? cell.held
                  : query.book == Book::unallocated ? cell.unallocated
                                                    : cell.unobserved)[query.sum] += value;
                 return;
               }
               for (std::size_t i = 0; i < ledger::kVerdictKinds; ++i) {
                 const auto kind = static_cast<VerdictKind>(i);
                 if (gpuwhy::name_of(kind) == line.label("verdict")) cell.held[kind] += value;
               }
             });
  }

  CellKey key_of(Source source, const Line& line) const {
    const Node* node = nodes_.node_of(source, line);
    const Holder holder = source == Source::dcgm ? dcgm_holder(line)
                                                 : Holder{line.label("workload"), line.label("user"),
                                                          line.label("project"), line.label("account")};
    return {.source = source,
            .node = node != nullptr ? node->name : "",
            .gpu = line.gpu(),
            .model = line.label(source == Source::dcgm ? "modelName" : "model"),
            .workload = holder.workload,
            .payer = {holder.user, holder.project, holder.account}};
  }

  Grouping grouping_by(Names labels, bool by_place = false) const {
    if (by_place || query_.groups_by(Layer::node) || involves(query_, Layer::card))
      labels.push_back(store_.node_label());
    if (involves(query_, Layer::card)) labels.emplace_back("gpu");
    return {nodes_.matchers(), store_.node_label(), join(labels, ","), 0, store_.settings().interval_ms};
  }

  void ask_agents() {
    const bool from_gauges = involves(query_, Layer::card) && involves_holders();
    const Counters counters = involves(query_, Layer::workload) ? Counters::workload
                              : involves(query_, Layer::card)   ? Counters::card
                                                                : Counters::payer;
    const bool has_model = !from_gauges && counters != Counters::workload;
    Names labels{has_model ? "model" : "workload"};
    for (const Layer layer : {Layer::user, Layer::project, Layer::account}) {
      if (involves(query_, layer) || involves(query_, Layer::workload))
        labels.emplace_back(ledger::name_of(layer));
    }
    Grouping grouping = grouping_by(labels, !has_model && prices_differ());
    Names patterns;
    std::ranges::transform(filter_.workloads, std::back_inserter(patterns), workload_pattern);
    if (!patterns.empty()) grouping.matchers.matching("workload", join(patterns, "|"));
    grouping.matchers.one_of("user", filter_.users);
    if (from_gauges) {
      std::optional<Matchers> payers;
      if (involves(query_, Layer::project) || involves(query_, Layer::account))
        payers = Matchers(grouping.matchers)
                     .one_of("project", filter_.projects)
                     .one_of("account", filter_.accounts);
      ask_cells(Source::agent, grouping,
                [&](const Grouping& each) { return workload_gauge_queries(each, {true, payers}); });
      report_.notes.emplace_back("A workload's time on single cards is estimated from samples.");
    } else {
      grouping.matchers.one_of("project", filter_.projects).one_of("account", filter_.accounts);
      ask_cells(Source::agent, grouping,
                [=](const Grouping& each) { return counter_queries(counters, each); });
    }
    ask_cells(Source::agent, grouping_by({"model"}), remainder_queries);
    if (!filter_.names_holders()) return;
    ask_sums(
        Source::agent, grouping_by({}),
        [](const Grouping& each) { return std::vector{counter_queries(Counters::card, each).front()}; },
        [this](const CellKey& key, const SumQuery& /*query*/, const Line& /*line*/, double seconds) {
          if (!key.gpu || found_.positions.contains({key.node, *key.gpu})) found_.agents_allocated += seconds;
        });
  }

  void ask_dcgm() {
    Names labels{"modelName"};
    if (involves_holders()) labels.emplace_back(kDcgmOwnerLabels);
    ask_cells(Source::dcgm, grouping_by(labels),
              [this](const Grouping& each) { return dcgm_queries(each, nodes_.has(Source::agent)); });
    report_.notes.emplace_back(
        "Figures from dcgm-exporter are estimated from samples. It names no user, the "
        "namespace stands for project and account, and unobserved time is not counted.");
  }

  Store& store_;
  const Nodes& nodes_;
  const Filter& filter_;
  const ledger::Terms& terms_;
  ledger::UsageReport& report_;
  const ledger::Query& query_;
  std::map<std::size_t, ledger::Prices> agents_prices_;  // By window.
  bool mixed_currencies_ = false;
  UsageCells found_;
};

}  // namespace

Result<UsageCells> read_cells(Store& store, const Nodes& nodes, const Filter& filter,
                              const ledger::Terms& terms, ledger::UsageReport& report) {
  return CellReader(store, nodes, filter, terms, report).read();
}

}  // namespace gpuwhy::fleet
