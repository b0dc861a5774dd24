#include "agent/parts/power_part.hpp"

#include <mutex>

#include "agent/serve/answers.hpp"
#include "base/format.hpp"
#include "power/output.hpp"
#include "power/own_command.hpp"
#include "power/profiles.hpp"

namespace gpuwhy::agent {
namespace {

class PowerPart final : public Part {
 public:
  PowerPart(Services& services, bool may_act) : services_(services), may_act_(may_act) {}

  Result<Commit> configure(const config::Table& file) override {
    return Commit([this, settings = power::read_settings(file)] {
      const std::lock_guard lock(mutex_);
      settings_ = settings;
      applied_.reset();
      retry_ns_ = 0;
      failure_.clear();
    });
  }

  void observe(const Tick& tick) override {
    if (tick.stalled) return;
    const std::lock_guard lock(mutex_);
    cards_ = power::cards_of(tick.frame);
    simulated_ = tick.frame.simulated;
    const power::Profile* due = settings_.due(tick.frame.host.name, tick.frame.time_ns);
    due_ = due != nullptr && settings_.apply ? due->name : "";
    collect();
    if (tick.driver != DriverState::up)
      applied_.reset();  // A driver that comes back has forgotten the limits.
    if (!may_act_ || tick.driver != DriverState::up || running_ || system_clock().steady_ns() < retry_ns_)
      return;
    if (!std::exchange(recovered_, true) && power::has_saved_limits(power::state_folder_path())) {
      launch({"power", "show"}, std::nullopt);
    } else if (settings_.apply) {
      apply(settings_.plan(cards_, tick.frame.host.name, tick.frame.time_ns));
    }
  }

  std::vector<http::Route> routes() override {
    return {{.path = "/api/v1/power",
             .handler = [this](const http::Request& request) { return answer(request); },
             .slow = true}};
  }

  void write_series(SeriesWriter& out, const Frame& /*frame*/) override {
    out.family("gpuwhy_power_profile_due", MetricKind::gauge,
               "1 for the power profile that the agent is to apply now.");
    for (const power::Profile& profile : settings_.profiles)
      out.sample(Labels().add("profile", profile.name), profile.name == due_ ? 1.0 : 0.0);
  }

  void add_problems(std::vector<Problem>& problems) override {
    if (!failure_.empty()) problems.push_back({"power_profile_failing", failure_});
  }

 private:
  using Limits = std::vector<std::string>;  // "UUID=300W"
  static constexpr std::int64_t kRetryNs = 10 * kNsPerSecond;
  static constexpr std::int64_t kLongestRetryNs = 600 * kNsPerSecond;

  // Only a change of what is wanted is applied, so a limit set by hand holds until the next.
  void apply(const Result<power::Plan>& plan) {
    if (!plan) return fail(plan.error().message);
    Limits wanted;
    bool holds = true;
    for (const power::Change& change : *plan) {
      wanted.push_back(strf("{}={}W", change.card.uuid, change.to_watts));
      holds = holds && power::same_limit(*change.card.limit_watts, change.to_watts);
    }
    // The limits that a running `tune` shows are not those that it will leave.
    if (wanted == applied_ || wanted.empty() ||
        (holds && !power::has_saved_limits(power::state_folder_path())))
      return succeed(std::move(wanted));
    std::vector<std::string> words{"power", "set", "--reason",
                                   "agent: " + (due_.empty() ? "no profile is due" : "profile " + due_)};
    words.insert(words.end(), wanted.begin(), wanted.end());
    launch(words, std::move(wanted));
  }

  void launch(const std::vector<std::string>& words, std::optional<Limits> limits) {
    auto command = power::OwnCommand::start(words);
    if (!command) return fail(command.error().message);
    running_ = std::move(*command);
    pending_ = std::move(limits);
  }

  void collect() {
    const auto ending = running_ ? running_->poll() : std::nullopt;
    if (!ending) return;
    running_.reset();
    if (pending_ && !ending->succeeded) return fail(ending->messages);
    if (!ending->messages.empty()) services_.log(ending->messages);
    if (!pending_) return;
    services_.log(due_.empty() ? "power limits are back at their defaults"
                               : "applied the power profile " + due_);
    succeed(std::move(*pending_));
  }

  void succeed(Limits limits) {
    applied_ = std::move(limits);
    failure_.clear();
    pause_ns_ = kRetryNs;
  }

  void fail(const std::string& cause) {
    const std::string message = "the power profile is not applied: " + cause;
    if (message != failure_) services_.log(message);
    failure_ = message;
    retry_ns_ = system_clock().steady_ns() + pause_ns_;
    // Each try that fails halfway sets limits and undoes them again.
    if (cause.find("locked by") == std::string::npos) pause_ns_ = std::min(2 * pause_ns_, kLongestRetryNs);
  }

  http::Response answer(const http::Request& request) const {
    if (const Status known = accept_only(request, {}); !known) return error_response(known.error());
    power::Overview overview;
    if (may_act_) {
      auto changes = power::latest_changes(power::state_folder_path(), 50);
      if (changes) overview.changes = std::move(*changes);
    }
    const std::lock_guard lock(mutex_);  // Only now, so that sampling never waits for the log's disk.
    overview.cards = cards_;
    overview.simulated = simulated_;
    JsonWriter json;
    json.begin_object();
    write_overview_fields(json, overview);
    json.key("applies_profiles").boolean(settings_.apply && may_act_);
    json.key("failure").text_or_null(failure_);
    json.key("profiles").begin_array();
    for (const power::Profile& profile : settings_.profiles) {
      json.begin_object();
      json.key("name").text(profile.name);
      json.key("schedule").text_or_null(profile.schedule ? profile.schedule->description() : "");
      json.key("due").boolean(profile.name == due_);
      json.end_object();
    }
    json.end_array();
    json.end_object();
    return http::json_response(json.take_line());
  }

  Services& services_;
  const bool may_act_;
  mutable std::mutex mutex_;  // Held to change what follows, and by answer(), which runs on a worker.
  power::Settings settings_;
  std::vector<power::Card> cards_;
  bool simulated_ = false;
  std::string due_;
  bool recovered_ = false;
  std::optional<power::OwnCommand> running_;
  std::optional<Limits> pending_;
  std::optional<Limits> applied_;
  std::string failure_;
  std::int64_t retry_ns_ = 0;
  std::int64_t pause_ns_ = kRetryNs;
};

}  // namespace

std::unique_ptr<Part> make_power_part(Services& services, bool may_act) {
  return std::make_unique<PowerPart>(services, may_act);
}

}  // namespace gpuwhy::agent
