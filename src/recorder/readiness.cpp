#include "recorder/readiness.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/bytes.hpp"
#include "base/format.hpp"
#include "base/isolated_child.hpp"
#include "base/output_file.hpp"
#include "base/text.hpp"
#include "base/waiting.hpp"
#include "cuda/driver.hpp"
#include "render/json_writer.hpp"
#include "render/page.hpp"
#include "tracer/cupti_library.hpp"

namespace gpuwhy::recorder {

void fields(auto& io, Check& check) { io(check.name, check.ok, check.detail); }

namespace {

constexpr std::int64_t kDriverPatienceNs = 60 * kNsPerSecond;

Check check_tracer() {
  const auto path = find_tracer();
  if (!path) return {"tracer", false, path.error().message};
  if (dlopen(path->c_str(), RTLD_NOW) == nullptr) return {"tracer", false, dlerror()};
  return {"tracer", true, *path};
}

Check check_driver(const Result<cuda::Library>& driver) {
  if (!driver) {
    return {"driver", false,
            strf("{}; install NVIDIA's driver, or give the container its GPUs (--demo works without a GPU)",
                 driver.error().message)};
  }
  std::vector<std::string> cards;
  if (const auto trouble = driver->start(cards))
    return {"driver", false, strf("{}. {} (--demo works without a GPU)", trouble->message, trouble->advice)};
  return {"driver", true,
          strf("{}CUDA {}, {}", driver->simulated() ? "simulated: " : "",
               cuda::version_text(driver->version()), count_of(cards.size(), "card"))};
}

Check check_cupti(void* working_driver) {
  std::string trouble;
  const auto library = tracer::load_cupti(working_driver, trouble);
  if (!library) return {"cupti", false, trouble};
  const auto subscribe = GPUWHY_CUDA_FUNCTION(library->handle, cuptiSubscribe);
  void* subscriber = nullptr;
  const auto code =
      working_driver != nullptr && subscribe ? subscribe(&subscriber, [](auto...) {}, nullptr) : 0;
  if (code != tracer::cupti::kSuccess) return {"cupti", false, library->explain(code)};
  return {"cupti", true, strf("{} (version {})", library->path, library->version)};
}

void check_libraries(Plan plan, Channel& channel) {
  const auto report = [&](const Check& check) {
    ByteWriter writer;
    writer(check);
    channel.send(writer.bytes());
    return check.ok;
  };
  report(check_tracer());
  if (plan.sampler.demo_scenario) plan.cupti = find_companion(kSimulatedCuptiFile);
  prepare_search(plan);
  const auto driver = cuda::Library::load(plan.sampler.demo_scenario);
  const bool works = report(check_driver(driver));
  report(check_cupti(works ? driver->handle() : nullptr));
}

Check receive_check(const char* name, Channel& channel, std::int64_t deadline_ns) {
  for (;;) {
    if (const auto message = channel.receive(false)) {
      Check check;
      ByteReader{*message}(check);
      return check;
    }
    if (channel.closed()) return {name, false, "the check crashed in this library, or in one before it"};
    if (system_clock().steady_ns() >= deadline_ns) return {name, false, "no answer within 60 s"};
    const int descriptors[] = {channel.descriptor()};
    wait_for_input(descriptors, deadline_ns);
  }
}

Check as_check(const char* name, const Status& status, const std::string& detail) {
  return {name, static_cast<bool>(status), status ? detail : status.error().message};
}

}  // namespace

Result<std::string> find_tracer() {
  if (const std::string other = environment("CUDA_INJECTION64_PATH"); !other.empty())
    return Error{strf("another tool holds CUDA_INJECTION64_PATH ({}), which takes only one", other)};
  if (auto path = find_companion(kTracerFile)) return *path;
  return Error{strf("{} is not beside this program; run 'make build'", kTracerFile)};
}

Status check_folder(const Plan& plan) {
  if (!plan.folder || access((*plan.folder + "/.").c_str(), X_OK) == 0) return Ok{};
  return Error{strf("--cwd: cannot enter {}: {}", *plan.folder, error_text(errno))};
}

std::vector<Check> check_readiness(const Plan& plan) {
  std::vector<Check> checks;
  const auto child = IsolatedChild::start([&](Channel& channel) {
    check_libraries(plan, channel);
    IsolatedChild::leave();
  });
  const std::int64_t deadline_ns = system_clock().steady_ns() + kDriverPatienceNs;
  for (const char* name : {"tracer", "driver", "cupti"}) {
    checks.push_back(child ? receive_check(name, (*child)->channel(), deadline_ns)
                           : Check{name, false, child.error().message});
  }
  if (plan.folder) checks.push_back(as_check("folder", check_folder(plan), *plan.folder));
  if (!plan.command.empty()) {
    const auto path = locate_command(plan);
    checks.push_back(
        {"command", path.has_value(),
         path.value_or(strf("'{}' was not found; check its name and PATH", plan.command.front()))});
  }
  checks.push_back(as_check("output", check_output_file(plan.output, true), plan.output));
  return checks;
}

bool all_ok(const std::vector<Check>& checks) { return std::ranges::all_of(checks, &Check::ok); }

std::string checks_text(const std::vector<Check>& checks) {
  Page page(describe_terminal(Stream::out));
  page.paragraph(strf("{} is {} to record.", host_name(), all_ok(checks) ? "ready" : "not ready"),
                 Tone::strong);
  for (const Check& check : checks) {
    page.gap(2).left(check.ok ? "ok" : "FAULT", 8, check.ok ? Tone::good : Tone::bad);
    page.left(check.name, 9).paragraph(check.detail);
  }
  return page.text();
}

std::string checks_json(const std::vector<Check>& checks, bool simulated) {
  JsonWriter json;
  json.begin_object();
  json.key("schema").integer(1);
  json.key("simulated").boolean(simulated);
  json.key("host").begin_object();
  json.key("name").text(host_name());
  json.end_object();
  json.key("ready").boolean(all_ok(checks));
  json.key("checks").begin_array();
  for (const Check& check : checks) {
    json.begin_object();
    json.key("name").text(check.name);
    json.key("status").text(check.ok ? "ok" : "fault");
    json.key("message").text(check.detail);
    json.end_object();
  }
  json.end_array();
  json.end_object();
  return json.take_line();
}

}  // namespace gpuwhy::recorder
