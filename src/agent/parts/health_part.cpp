// Feeds the health monitor with frames and the kernel's log, and keeps what it knows across a restart.
#include <algorithm>
#include <atomic>

#include "agent/parts/all.hpp"
#include "agent/serve/answers.hpp"
#include "base/calendar.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "health/log_follower.hpp"
#include "health/output.hpp"

namespace gpuwhy::agent {
namespace {

constexpr std::int64_t kHealthStateVersion = 1;
// Of one tick. The counters still take every Xid of a flood.
constexpr std::size_t kMostXidEvents = 50;
constexpr std::size_t kMostHealthLines = 10;

class HealthPart final : public Part {
 public:
  HealthPart(Services& services, std::shared_ptr<health::Monitor> monitor)
      : services_(services), monitor_(std::move(monitor)) {}

  Result<Commit> configure(const config::Table& file) override {
    const config::Table table = file.table("health");
    health::Settings settings = health::read_settings(table);
    settings.chosen_cards_only = !services_.watches_all_cards();
    std::optional<std::string> log_path = table.text("kernel_log");
    if (log_path) log_path = log_path == "off" || log_path->empty() ? "" : table.path("kernel_log");
    return Commit([this, settings, log_path] {
      monitor_->configure(settings);
      if (std::exchange(given_log_, log_path) == log_path || !log_) return;
      cursor_ = log_->cursor();
      log_.reset();
    });
  }

  Status start() override {
    boot_id_ = trim(read_file(services_.roots().proc + "/sys/kernel/random/boot_id").value_or(""));
    if (services_.data_dir().empty()) return Ok{};
    state_path_ = services_.data_dir() + "/health.toml";
    const Result<config::Table> state = config::load_state(state_path_, kHealthStateVersion);
    if (!state) {
      services_.log("Xid counts start afresh: " + state.error().message);
      return Ok{};
    }
    monitor_->restore(*state, state->text("boot_id").value_or("") == boot_id_);
    cursor_ = {state->text("log_source").value_or(""), state->integer("log_position", 0).value_or(0)};
    return Ok{};
  }

  std::vector<http::Route> routes() override {
    return {{"/api/v1/health", [this](const http::Request& request) { return answer(request); }}};
  }

  void observe(const Tick& tick) override {
    time_ns_ = tick.frame.time_ns;
    simulated_ = tick.frame.simulated;
    // The log's reports wait until it is known which card has which address.
    if (tick.driver == DriverState::starting && !tick.stalled) return;
    const health::Driver driver = tick.stalled                       ? health::Driver::stalled
                                  : tick.driver == DriverState::up   ? health::Driver::up
                                  : tick.driver == DriverState::down ? health::Driver::down
                                                                     : health::Driver::released;
    std::vector<Event> events;
    unsaved_ |= monitor_->observe(tick.frame, driver, read_log(tick), events);
    std::size_t xids = 0;
    std::size_t lines = 0;
    for (Event& event : events) {
      if (event.kind == "xid" && ++xids > kMostXidEvents) continue;
      if (++lines <= kMostHealthLines)
        services_.log(event.gpu ? strf("GPU {}: {}", *event.gpu, event.message) : event.message);
      tick.events.push_back(std::move(event));
    }
    if (unsaved_ || save_failed_) save();
  }

  void write_series(SeriesWriter& out, const Frame& frame) override {
    health::write_health_series(*monitor_, !frame.gpus.empty(), out);
    out.family("gpuwhy_health_kernel_log_up", MetricKind::gauge,
               "1 while the kernel's log is read. Without it, an Xid that NVML does not announce is missed.");
    if (log_) out.sample(log_->trouble().empty() ? 1.0 : 0.0);
  }

  void add_problems(std::vector<Problem>& problems) override {
    using enum health::ConditionKind;
    for (const health::Condition& condition : monitor_->conditions()) {
      const bool said_by_core = condition.kind == driver_down || condition.kind == sampling_stalled ||
                                condition.kind == gpu_lost || condition.kind == gpu_unresponsive;
      if (said_by_core || condition.severity == health::Severity::info) continue;
      problems.push_back({std::string(name_of(condition.kind)),
                          strf("{}: {}. {}", describe(condition.card), condition.message, condition.advice),
                          condition.card.index, condition.severity == health::Severity::critical});
    }
    // Most users may not read the default one, and that is no fault of the node.
    if (given_log_ && log_ && !log_->trouble().empty())
      problems.push_back({"kernel_log_unread", log_->trouble()});
  }

  void stop() override {
    if (time_ns_ != 0) save();
  }

 private:
  std::vector<health::LoggedReport> read_log(const Tick& tick) {
    if (!log_) {
      // This machine's log says nothing of simulated cards, nor of a driver that was never loaded.
      const bool wanted = given_log_ ? !given_log_->empty()
                                     : !tick.frame.simulated &&
                                           (std::ranges::count(tick.frame.gpus, "nvidia", &Gpu::vendor) > 0 ||
                                            path_exists(services_.roots().proc + "/driver/nvidia"));
      if (!wanted) return {};
      log_.emplace(given_log_.value_or(health::kKernelLogDevice), boot_id_, cursor_, system_clock());
      unsaved_ = true;
    }
    const std::string trouble = log_->trouble();
    std::vector<health::LoggedReport> reports = log_->read();
    if (log_->trouble() != trouble && !log_->trouble().empty())
      services_.log("Xids come only from NVML: " + log_->trouble());
    if (tick.frame.simulated) {  // Its time may pass faster than the clock's.
      for (health::LoggedReport& report : reports) report.time_ns = tick.frame.time_ns;
    }
    return reports;
  }

  void save() {
    if (state_path_.empty()) return;
    const health::LogCursor& cursor = log_ ? log_->cursor() : cursor_;
    config::StateWriter out(kHealthStateVersion);
    out.text("boot_id", boot_id_).text("log_source", cursor.source).integer("log_position", cursor.position);
    monitor_->save(out);
    unsaved_ = !services_.in_background([this, text = out.take()] {
      const Status saved = config::save_state(state_path_, text);
      if (!save_failed_.exchange(!saved) && !saved)
        services_.log("a restart may forget or repeat Xids: " + saved.error().message);
    });
  }

  http::Response answer(const http::Request& request) const {
    if (const Status known = accept_only(request, {}); !known) return error_response(known.error());
    JsonWriter json;
    json.begin_object();
    json.key("schema").integer(1);
    json.key("time").text(format_utc(time_ns_));
    json.key("simulated").boolean(simulated_);
    json.key("kernel_log").begin_object();
    json.key("path").text_or_null(log_ ? log_->path() : "");
    json.key("read").boolean(log_ && log_->trouble().empty());
    json.key("error").text_or_null(log_ ? log_->trouble() : "");
    json.end_object();
    health::write_health_json(*monitor_, json);
    json.end_object();
    return http::json_response(json.take_line());
  }

  Services& services_;
  std::shared_ptr<health::Monitor> monitor_;
  std::optional<std::string> given_log_;  // Empty text turns it off.
  std::optional<health::LogFollower> log_;
  health::LogCursor cursor_;  // Where the next follower starts.
  std::string boot_id_;
  std::string state_path_;
  std::int64_t time_ns_ = 0;
  bool simulated_ = false;
  bool unsaved_ = false;
  std::atomic<bool> save_failed_ = false;
};

}  // namespace

std::shared_ptr<const health::Monitor> add_health_part(Services& services, Parts& parts) {
  auto monitor = std::make_shared<health::Monitor>();
  parts.push_back(std::make_unique<HealthPart>(services, monitor));
  return monitor;
}

}  // namespace gpuwhy::agent
