// The work that inference servers on this node get done, from their own metrics; and its past, with jobs'.
#include <algorithm>
#include <condition_variable>
#include <thread>

#include "agent/serve/answers.hpp"
#include "agent/serve/history_keeper.hpp"
#include "agent/serve/parameters.hpp"
#include "agent/serve/parts.hpp"
#include "agent/serve/work_log.hpp"
#include "base/format.hpp"
#include "remote/server_meter.hpp"

namespace gpuwhy::agent {
namespace {

constexpr std::size_t kMostApps = 32;

struct AppSettings {
  std::string name;
  HttpUrl url;
  std::int64_t every_ns = 5 * kNsPerSecond;

  bool operator==(const AppSettings& other) const {
    return name == other.name && url.full == other.url.full && every_ns == other.every_ns;
  }
};

struct AppState {
  std::optional<Throughput> throughput;  // Between the last two scrapes.
  std::string trouble;
  bool tried = false;
};

// A thread for each server, so that a dead one delays no other.
class AppScraper {
 public:
  explicit AppScraper(AppSettings wanted) : settings(std::move(wanted)) {}
  ~AppScraper() {
    dismiss();
    if (thread_.joinable()) thread_.join();
  }

  void start() {
    if (!thread_.joinable()) thread_ = quiet_thread([this] { run(); });
  }
  void dismiss() {
    const std::scoped_lock lock(mutex_);
    dismissed_ = true;
    changed_.notify_one();
  }
  bool has_left() const { return left_ || !thread_.joinable(); }
  AppState state() {
    const std::scoped_lock lock(mutex_);
    return state_;
  }

  const AppSettings settings;

 private:
  // `meter` holds the scrape before, if that worked.
  AppState scrape(ServerMeter& meter) const {
    const auto body = http_get(settings.url);
    const std::int64_t now_ns = system_clock().steady_ns();
    const Status taken = body ? meter.take(*body, now_ns) : body.error();
    AppState state{taken ? meter.result() : std::nullopt, taken ? "" : taken.error().message, true};
    meter = {};
    if (taken) static_cast<void>(meter.take(*body, now_ns));
    return state;
  }

  void run() {
    ServerMeter meter;
    std::unique_lock lock(mutex_);
    while (!dismissed_) {
      lock.unlock();
      AppState state = scrape(meter);
      lock.lock();
      state_ = std::move(state);
      changed_.wait_for(lock, std::chrono::nanoseconds(settings.every_ns), [this] { return dismissed_; });
    }
    left_ = true;
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  AppState state_;
  bool dismissed_ = false;
  std::atomic<bool> left_ = false;
  std::thread thread_;
};

class ThroughputPart final : public Part {
 public:
  ThroughputPart(Services& services, std::optional<HttpUrl> url)
      : services_(services), url_(std::move(url)) {}

  Result<Commit> configure(const config::Table& file) override {
    std::vector<AppSettings> wanted;
    if (url_) wanted.push_back({url_->shown, *url_});
    for (const config::Table& table : file.tables("throughput")) {
      table.require("url");
      auto url = parse_http_url(table.text("url").value_or(""), "/metrics");
      if (!url)
        return table.refuse("url",
                            strf("must be like http://localhost:8000/metrics: {}", url.error().message));
      AppSettings app{table.text("name").value_or(url->shown), std::move(*url)};
      app.every_ns = table.duration_ns("interval", 100 * kNsPerMs).value_or(app.every_ns);
      if (std::ranges::count(wanted, app.name, &AppSettings::name) > 0)
        return table.refuse("name", "is that of another server; each needs its own");
      if (wanted.size() == kMostApps)
        return table.refuse("", strf("is one more than the limit of {}", kMostApps));
      wanted.push_back(std::move(app));
    }
    const auto history = read_history_settings(file);
    if (!history) return history.error();
    return Commit([this, wanted, kept = *history] {
      take(wanted);
      history_ = kept;
      keeps_past_ = kept.enabled;
      if (log_) log_->keep_for(kept.retention.age_ns);
    });
  }

  Status start() override {
    if (services_.data_dir().empty()) return Ok{};
    log_ = std::make_unique<WorkLog>(services_.data_dir());
    log_->keep_for(history_.retention.age_ns);
    return Ok{};
  }

  std::vector<http::Route> routes() override {
    const auto handler = [this](const http::Request& request) {
      auto response = answer(request);
      return response ? std::move(*response) : error_response(response.error());
    };
    return {{.path = "/api/v1/throughput", .handler = handler, .slow = true}};
  }

  void observe(const Tick& tick) override {
    if (tick.stalled) return;
    const bool keeps = log_ && keeps_past_;
    if (keeps) {
      log_->note_time(tick.frame.time_ns);
      log_->add_jobs(tick.frame);
    }
    for (const auto& app : apps_) {
      app->start();
      if (const auto rate = app->state().throughput; rate && keeps)
        log_->add_server(app->settings.name, *rate, tick.frame);
    }
    unwritten_ns_ += tick.frame.interval_ns;
    if (unwritten_ns_ >= history_.commit_every_ns) write_past();
    std::erase_if(dismissed_, [](const auto& app) { return app->has_left(); });
  }

  void write_series(SeriesWriter& out, const Frame& /*frame*/) override {
    std::vector<std::pair<Labels, Throughput>> rows;
    out.family("gpuwhy_throughput_up", MetricKind::gauge, "1 if the server's last scrape worked, else 0.");
    for (const auto& app : apps_) {
      const AppState state = app->state();
      Labels labels;
      labels.add("app", app->settings.name);
      if (state.tried) out.sample(labels, state.trouble.empty() ? 1.0 : 0.0);
      if (state.throughput)
        rows.emplace_back(labels.add_known("source", state.throughput->source), *state.throughput);
    }
    out.family("gpuwhy_throughput_per_second", MetricKind::gauge,
               "Tokens or requests per second, between the last two scrapes.");
    for (const auto& [labels, rate] : rows)
      out.sample(Labels(labels).add_known("unit", rate.unit), rate.per_second);
    out.family("gpuwhy_throughput_kv_cache_ratio", MetricKind::gauge, "The share of the KV cache in use.");
    for (const auto& [labels, rate] : rows) out.sample(labels, rate.kv_cache_ratio);
    out.family("gpuwhy_throughput_running_requests", MetricKind::gauge, "Requests that are being worked on.");
    for (const auto& [labels, rate] : rows) out.sample(labels, rate.running_requests);
    out.family("gpuwhy_throughput_queued_requests", MetricKind::gauge, "Requests that wait.");
    for (const auto& [labels, rate] : rows) out.sample(labels, rate.queued_requests);
  }

  void add_problems(std::vector<Problem>& problems) override {
    for (const auto& app : apps_) {
      if (const AppState state = app->state(); !state.trouble.empty())
        problems.push_back(
            {"throughput_failing", strf("cannot read {}: {}", app->settings.url.shown, state.trouble)});
    }
  }

  void stop() override {
    for (const auto& app : apps_) app->dismiss();
    write_past();
  }

 private:
  Result<http::Response> answer(const http::Request& request) {
    if (Status known = accept_only(request, {"workload", "gpu", "since", "until", "points"}); !known)
      return known.error();
    const auto range = range_parameters(request, 3600 * kNsPerSecond);
    if (!range) return range.error();
    const auto points = whole_parameter(request, "points", 300, 2, 2000);
    if (!points) return points.error();
    const auto gpus = card_indices(request);
    if (!gpus) return gpus.error();
    if (!log_ || !keeps_past_) return error_response(404, "this agent keeps no history");
    auto work = log_->read({.since_ms = range->since_ns / kNsPerMs,
                            .until_ms = range->until_ns / kNsPerMs,
                            .now_ms = system_clock().wall_ns() / kNsPerMs,
                            .points = *points,
                            .workload = std::string(request.parameter("workload").value_or("")),
                            .gpus = {gpus->begin(), gpus->end()}});
    if (!work) return error_response(503, work.error().message);
    return http::json_response(work_json(std::move(*work)));
  }

  void write_past() {
    unwritten_ns_ = 0;
    if (!log_ || !log_->needs_writing()) return;
    services_.in_background([this] {
      const Status written = log_->write();
      const std::string trouble = written ? "" : written.error().message;
      if (std::exchange(write_trouble_, trouble) != trouble)
        services_.log(written ? "throughput is being written again" : trouble);
    });
  }

  // One that is no longer wanted may be in the middle of a request, so it is not waited for here.
  void take(const std::vector<AppSettings>& wanted) {
    std::vector<std::unique_ptr<AppScraper>> before = std::exchange(apps_, {});
    for (const AppSettings& settings : wanted) {
      const auto same =
          std::ranges::find_if(before, [&](const auto& app) { return app && app->settings == settings; });
      apps_.push_back(same != before.end() ? std::move(*same) : std::make_unique<AppScraper>(settings));
    }
    for (auto& app : before) {
      if (app) dismissed_.emplace_back(std::move(app))->dismiss();
    }
  }

  Services& services_;
  std::optional<HttpUrl> url_;
  HistorySettings history_;
  std::atomic<bool> keeps_past_ = false;
  std::unique_ptr<WorkLog> log_;  // Fixed from start() on.
  std::int64_t unwritten_ns_ = 0;
  std::string write_trouble_;  // The background thread's.
  std::vector<std::unique_ptr<AppScraper>> apps_;
  std::vector<std::unique_ptr<AppScraper>> dismissed_;
};

}  // namespace

std::unique_ptr<Part> make_throughput_part(Services& services, std::optional<HttpUrl> url) {
  return std::make_unique<ThroughputPart>(services, std::move(url));
}

}  // namespace gpuwhy::agent
