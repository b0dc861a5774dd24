#include "agent/health_report.hpp"

#include <algorithm>

#include "base/calendar.hpp"
#include "base/format.hpp"
#include "render/json_writer.hpp"

namespace gpuwhy::agent {

void add_driver_problems(const DriverStatus& driver, const Frame& frame, std::vector<Problem>& problems) {
  if (driver.state != DriverState::up) {
    problems.push_back({strf("driver_{}", name_of(driver.state)), driver.detail, std::nullopt,
                        driver.state != DriverState::released});
  }
  for (const std::string& error : frame.host.driver_errors)
    problems.push_back({"driver_down", error, std::nullopt, true});
  for (const Gpu& gpu : frame.gpus) {
    if (gpu.state == GpuState::ok || gpu.state == GpuState::suspended) continue;
    const std::string_view state = name_of(gpu.state);
    const bool said = std::ranges::any_of(problems, [&](const Problem& problem) {
      return problem.gpu == gpu.index && problem.kind.ends_with(state);
    });
    if (said) continue;
    // A card that this agent may not read may well be in order.
    problems.push_back({strf("gpu_{}", state), strf("GPU {} is {}: {}", gpu.index, state, gpu.state_detail),
                        gpu.index, gpu.state == GpuState::lost || gpu.state == GpuState::unresponsive});
  }
}

http::Response health_response(DriverState driver, const Frame& frame, std::span<const Problem> problems) {
  const bool failing = std::ranges::any_of(problems, &Problem::critical);
  JsonWriter json;
  json.begin_object();
  json.key("schema").integer(1);
  json.key("status").text(failing ? "failing" : problems.empty() ? "ok" : "degraded");
  json.key("time").text(format_utc(frame.time_ns));
  json.key("simulated").boolean(frame.simulated);
  json.key("driver").text(name_of(driver));
  json.key("gpus").integer(frame.gpus.size());
  json.key("gpus_ok").integer(std::ranges::count(frame.gpus, GpuState::ok, &Gpu::state));
  json.key("problems").begin_array();
  for (const Problem& problem : problems) {
    json.begin_object();
    json.key("kind").text(problem.kind);
    json.key("gpu").integer(problem.gpu);
    json.key("critical").boolean(problem.critical);
    json.key("message").text(problem.message);
    json.end_object();
  }
  json.end_array();
  json.end_object();
  return http::json_response(json.take_line(), failing ? 503 : 200);
}

}  // namespace gpuwhy::agent
