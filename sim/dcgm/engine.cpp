// Connections, faults, the log, and the state that processes share.
#include "sim/dcgm/engine.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <thread>
#include <utility>

namespace gpuwhy::sim::dcgm {
namespace {

constexpr Id kConnection = 0xD0C6;

void log(const std::string& line) {
  const char* path = std::getenv("GPUWHY_SIM_LOG");
  const int file = path != nullptr ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644) : -1;
  if (file < 0) return;
  [[maybe_unused]] const ssize_t written = write(file, (line + '\n').data(), line.size() + 1);
  close(file);
}

Status finish(const char* function, Status result) {
  log(std::string(function) + " - " + std::ranges::find(kStatuses, result, &NamedStatus::value)->name);
  return result;
}

Status play_faults(const char* function) {
  if (engine().scenario == nullptr)
    return violation(function, "called outside dcgmInit and dcgmShutdown", uninitialized);
  for (const Effect effect : {Effect::delay, Effect::hang}) {
    const Fault* fault = strike(function, effect);
    if (fault == nullptr) continue;
    if (effect == Effect::hang) log(std::string(function) + " - hang");
    std::this_thread::sleep_for(std::chrono::duration<double>(std::min(fault->seconds, 1e9)));
  }
  if (strike(function, Effect::crash) != nullptr) {
    log(std::string(function) + " - crash");
    // The real library has threads of its own, on whose crashes its caller can put no name.
    std::thread([] { std::raise(SIGSEGV); }).join();
    std::abort();
  }
  const Fault* error = strike(function, Effect::error);
  return error != nullptr ? static_cast<Status>(error->dcgm_status) : ok;
}

std::string state_file(const char* name) {
  const std::string& folder = engine().scenario->dcgm->state;
  return folder.empty() ? "" : folder + '/' + name;
}

Status connect(const char* function, Id* handle, bool reachable) {
  if (const Status faulted = play_faults(function); faulted != ok) return faulted;
  if (handle == nullptr) return violation(function, "null pointer");
  if (!reachable) return connection_not_valid;
  if (library_major() != engine().scenario->dcgm->version) return ver_mismatch;
  engine().connected = true;
  *handle = kConnection;
  return ok;
}

Status disconnect(const char* function, Id handle) {
  if (handle != kConnection || !engine().connected) return violation(function, "not an open connection");
  drop_all_state();
  return finish(function, ok);
}

Status set_paused(bool paused) {
  // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): no call gets here before dcgmInit.
  if (std::ranges::all_of(engine().scenario->cards, &Card::gpm)) return module_not_loaded;
  engine().paused = paused;
  const std::string path = state_file("paused");
  if (!path.empty())
    paused ? close(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0644)) : unlink(path.c_str());
  return ok;
}

}  // namespace

Engine& engine() {
  static auto* const instance = new Engine;
  return *instance;
}

std::int64_t epoch_us() {
  return std::chrono::duration_cast<std::chrono::microseconds>(
             std::chrono::system_clock::now().time_since_epoch())
      .count();
}

Status violation(const char* function, const char* contract, Status result) {
  log(std::string("VIOLATION ") + function + " - " + contract);
  return result;
}

const Fault* strike(const char* function, Effect effect, std::optional<unsigned> field) {
  for (const Fault& fault : engine().scenario->dcgm->faults) {
    if (fault.effect != effect || fault.item != field || !fault.span.contains(engine().seconds)) continue;
    if (fault.call != "*" && fault.call != function) continue;
    if (!fault.while_exists.empty() && access(fault.while_exists.c_str(), F_OK) != 0) continue;
    const std::uint64_t earlier = fault.calls++;
    if (earlier >= fault.after_calls && earlier - fault.after_calls < fault.times.value_or(UINT64_MAX))
      return &fault;
  }
  return nullptr;
}

Status call(const char* function, Id handle, const std::function<Status()>& body) {
  if (handle != kConnection || !engine().connected) return violation(function, "not an open connection");
  const Status faulted = play_faults(function);
  return finish(function, faulted == ok ? body() : faulted);
}

bool is_paused() {
  const std::string path = state_file("paused");
  return path.empty() ? engine().paused : access(path.c_str(), F_OK) == 0;
}

// Each client that watches holds a shared lock, which ends with its process as a real connection does.
void publish_watches() {
  int& lock = engine().watch_lock;
  const std::string path = state_file("watched");
  if (engine().watches.empty() && lock >= 0) close(std::exchange(lock, -1));
  if (engine().watches.empty() || lock >= 0 || path.empty()) return;
  lock = open(path.c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0644);
  flock(lock, LOCK_SH);
}

bool others_watch() {
  const int file = engine().watches.empty() ? open(state_file("watched").c_str(), O_RDONLY | O_CLOEXEC) : -1;
  if (file < 0) return false;
  const bool held = flock(file, LOCK_EX | LOCK_NB) != 0;
  close(file);
  return held;
}

void drop_all_state() {
  Engine& state = engine();
  state.connected = false;
  state.groups.clear();
  state.field_groups.clear();
  state.watches.clear();
  publish_watches();
}

GPUWHY_SIM_DCGM_EXPORT void gpuwhySimDcgmSelect(const char* scenario) { engine().selected = scenario; }
GPUWHY_SIM_DCGM_EXPORT void gpuwhySimDcgmSetClock(double seconds) { engine().seconds = seconds; }

GPUWHY_SIM_DCGM_EXPORT Status dcgmInit() {
  const Scenario* scenario =
      gpuwhySimDcgmScenario(engine().selected.empty() ? nullptr : engine().selected.c_str());
  if (scenario == nullptr || !scenario->dcgm) return finish(__func__, generic_error);
  engine().scenario = scenario;
  return finish(__func__, play_faults(__func__));
}

GPUWHY_SIM_DCGM_EXPORT Status dcgmShutdown() {
  if (engine().scenario != nullptr) drop_all_state();
  engine().scenario = nullptr;
  return finish(__func__, ok);
}

GPUWHY_SIM_DCGM_EXPORT Status dcgmConnect_v2(const char* address, ConnectParameters* parameters, Id* handle) {
  if (address == nullptr || parameters == nullptr) return violation(__func__, "null pointer");
  if (parameters->version != kConnectVersion)
    return violation(__func__, "wrong struct version", ver_mismatch);
  if (parameters->persist != 0) return violation(__func__, "its watches would outlive the client");
  const Scenario* scenario = engine().scenario;
  const bool reachable = scenario != nullptr && scenario->dcgm->address == address &&
                         (parameters->is_unix_socket != 0) == (*address == '/');
  return finish(__func__, connect(__func__, handle, reachable));
}

GPUWHY_SIM_DCGM_EXPORT Status dcgmStartEmbedded(unsigned mode, Id* handle) {
  return mode == 1 || mode == 2 ? finish(__func__, connect(__func__, handle, true))
                                : violation(__func__, "no such mode");
}

GPUWHY_SIM_DCGM_EXPORT Status dcgmDisconnect(Id handle) { return disconnect(__func__, handle); }
GPUWHY_SIM_DCGM_EXPORT Status dcgmStopEmbedded(Id handle) { return disconnect(__func__, handle); }

GPUWHY_SIM_DCGM_EXPORT Status dcgmProfPause(Id handle) {
  return call(__func__, handle, [] { return set_paused(true); });
}

GPUWHY_SIM_DCGM_EXPORT Status dcgmProfResume(Id handle) {
  return call(__func__, handle, [] { return set_paused(false); });
}

}  // namespace gpuwhy::sim::dcgm
