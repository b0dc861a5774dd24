// What happens under the agent's lock: settings, ticks and scrapes. life.cpp starts, drives and stops it.
#include "agent/agent.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>

#include "agent/health_report.hpp"
#include "base/format.hpp"
#include "base/terminal.hpp"
#include "base/text.hpp"

namespace gpuwhy::agent {
namespace {

// A program that sets its own title, as npm and Perl's $0 do, puts the start of its arguments into its name.
// Names go into labels, events, evidence and notices, so they are cut here, before any part sees them.
void keep_first_word_of_names(std::vector<Gpu>& devices) {
  const auto cut = [](std::string& name) {
    if (std::string_view title = name; name.find_first_of(" \t\n") != std::string::npos)
      name = std::string(take_word(title));
  };
  for (Gpu& device : devices) {
    for (Process& process : device.processes) {
      cut(process.name);
      cut(process.lineage.root_name);
    }
    keep_first_word_of_names(device.instances);
  }
}

}  // namespace

Agent::Agent(AgentOptions options) : options_(std::move(options)) {
  options_.sampler.tell_slow_start = [this](std::string_view message) { log(message); };
  frame_ = without_cards_ = {.time_ns = system_clock().wall_ns(),
                             .simulated = options_.sampler.demo_scenario.has_value(),
                             .host = {.name = host_name()}};
}

Agent::~Agent() { stop(); }

void Agent::log(std::string_view message) {
  // A log that nobody reads must not stop the agent once its pipe is full.
  constexpr std::size_t kMostBytes = 1200;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  pollfd writable{STDERR_FILENO, POLLOUT, 0};
  if (poll(&writable, 1, 0) == 1) tell(message.substr(0, kMostBytes));
}

Result<std::vector<Commit>> Agent::prepare(const Settings& settings) {
  std::vector<Commit> commits;
  for (const auto& part : parts_) {
    auto commit = part->configure(settings.file);
    if (!commit) return commit.error();
    if (*commit) commits.push_back(std::move(*commit));
  }
  if (Status whole = settings.file.finish(); !whole) return whole.error();
  return commits;
}

Status Agent::check(const Settings& settings) {
  const auto commits = prepare(settings);
  return commits ? Status(Ok{}) : commits.error();
}

Status Agent::apply(Settings settings) {
  // Both read files, which may be on a slow disk, so the lock waits until after them.
  const auto commits = prepare(settings);
  if (!commits) return commits.error();
  if (server_) {
    if (Status taken = server_->set_access(settings.access); !taken) return taken;
  }
  const std::scoped_lock lock(mutex_);
  settings_ = std::move(settings);
  for (const Commit& commit : *commits) commit();
  return Ok{};
}

void Agent::reload() {
  if (!options_.reload) return;
  auto settings = options_.reload();
  const Status applied = settings ? apply(std::move(*settings)) : settings.error();
  log(applied ? "settings reloaded" : applied.error().message + "; the old settings stay");
  const std::scoped_lock lock(mutex_);
  reload_failed_ = !applied;
  ++(applied ? tallies_.reloads : tallies_.failed_reloads);
  // The cause can quote the file, secrets included, so only the log has it.
  own_events_.push_back({frame_.time_ns, applied ? "config_reloaded" : "config_refused", std::nullopt,
                         applied ? "the settings were reloaded" : "new settings were refused"});
}

void Agent::tick(Frame frame, DriverStatus driver, std::vector<Event> events) {
  const bool no_driver = driver.state == DriverState::down && driver.starts == 1 &&
                         driver_.state == DriverState::starting && !frame.simulated;
  for (const Event& event : events) log(event.message + (no_driver ? " (--demo works without a GPU)" : ""));
  keep_first_word_of_names(frame.gpus);
  const std::scoped_lock lock(mutex_);
  // It may have been dated before it hung.
  if (const auto until_ns = std::exchange(stalled_until_ns_, std::nullopt))
    frame.time_ns = std::max(frame.time_ns, *until_ns + kNsPerMs);
  std::ranges::move(std::exchange(own_events_, {}), std::back_inserter(events));
  for (const auto& part : parts_) part->enrich(frame, events);
  for (Event& event : changes_.observe(frame)) {
    if (event.kind == "gpu_state") log(strf("GPU {} is {}", *event.gpu, event.message));
    events.push_back(std::move(event));
  }
  diagnoses_ = rolling_.add(frame);
  without_cards_ = {frame.time_ns, frame.interval_ns, frame.simulated, {.name = frame.host.name}};
  frame_ = std::move(frame);
  driver_ = std::move(driver);
  ticked_ns_ = system_clock().steady_ns();
  ++tallies_.ticks;
  tell_parts({frame_, diagnoses_, driver_.state, events});
}

void Agent::tell_parts(const Tick& tick) {
  for (const auto& part : parts_) part->observe(tick);
  for (const Event& event : tick.events) ++tallies_.events[event.kind];
}

void Agent::watch_for_stalls() {
  constexpr std::int64_t kStallTickNs = 500 * kNsPerMs;
  std::unique_lock lock(mutex_);
  const auto stops_within = [&](std::int64_t ns) {
    return stop_asked_.wait_for(lock, std::chrono::nanoseconds(ns), [this] { return stopping_; });
  };
  const auto since_sample_ns = [this] { return system_clock().steady_ns() - ticked_ns_; };
  while (!stops_within(DriverLink::lifetime_ns(options_.interval_ns) - since_sample_ns())) {
    if (frame_is_fresh()) continue;
    // After the whole process was stopped, the sample that is on its way comes first.
    if (stops_within(kStallTickNs)) return;
    if (frame_is_fresh()) continue;
    stalled_until_ns_ = frame_.time_ns + since_sample_ns();
    const Frame frame{*stalled_until_ns_, kStallTickNs, frame_.simulated, without_cards_.host};
    std::vector<Event> events;
    tell_parts({frame, {}, driver_.state, events, true});
  }
}

bool Agent::frame_is_fresh() const {
  return system_clock().steady_ns() - ticked_ns_ <= DriverLink::lifetime_ns(options_.interval_ns);
}

View Agent::view() const { return frame_is_fresh() ? View{frame_, diagnoses_} : View{without_cards_, {}}; }

std::vector<Problem> Agent::problems() {
  std::vector<Problem> problems;
  for (const auto& part : parts_) part->add_problems(problems);
  add_driver_problems(driver_, view().frame, problems);
  if (!frame_is_fresh()) {
    problems.push_back({"sampling_stalled",
                        strf("there has been no sample for {}, so no readings are served; /proc, the lookup "
                             "of users' names or a file of the settings may be hanging",
                             format_duration(to_seconds(system_clock().steady_ns() - ticked_ns_))),
                        std::nullopt, true});
  }
  if (folder_problem_) problems.push_back(*folder_problem_);
  if (reload_failed_)
    problems.push_back(
        {"config_refused", "the settings file was refused and the old settings stay; the log says why"});
  std::ranges::stable_partition(problems, &Problem::critical);
  return problems;
}

void Agent::write_all_series(SeriesWriter& out) {
  Labels tags;
  for (const auto& [name, value] : settings_.tags) tags.add_known(name, value);
  out.set_tags(std::move(tags));
  const Frame& frame = view().frame;
  for (const auto& part : parts_) part->write_series(out, frame);
}

http::Response Agent::metrics() {
  ++tallies_.scrapes;
  PrometheusWriter writer(last_scrape_bytes_ + last_scrape_bytes_ / 16);
  write_all_series(writer);
  http::Response response{.content_type = "text/plain; version=0.0.4; charset=utf-8", .body = writer.take()};
  last_scrape_bytes_ = response.body.size();
  return response;
}

}  // namespace gpuwhy::agent
