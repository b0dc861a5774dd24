// What the kernel and the jobs write.
#include "base/text.hpp"
#include "base/units.hpp"
#include "sources/drm/backend.hpp"
#include "sources/drm/fdinfo.hpp"
#include "sources/host/cpu_affinity.hpp"
#include "sources/host/cpu_quota.hpp"
#include "sources/host/host_reader.hpp"
#include "sources/host/process_reader.hpp"
#include "sources/owners/cgroup.hpp"
#include "sources/owners/step_record.hpp"
#include "sources/progress/line_splitter.hpp"
#include "sources/progress/meter.hpp"
#include "support.hpp"
#include "support/temp_folder.hpp"
#include "targets.hpp"

namespace gpuwhy::fuzz {
namespace {

constexpr std::uint32_t kPid = 7;
constexpr std::size_t kMostSamples = 4;

// Only below the folder. A name may clash with an earlier one, as a file does with a folder.
void write_part(const TempFolder& folder, std::string_view name, std::string_view content) {
  const bool plain = std::ranges::all_of(name, [](char letter) { return letter > ' ' && letter <= 'z'; });
  if (!plain || name.size() > 100 || name.find("..") != std::string_view::npos) return;
  try {
    folder.write(std::string(name), content);
  } catch (const std::system_error&) {
    return;
  }
}

}  // namespace

bool cgroups(std::string_view bytes) { return !label_of(parse_cgroup(bytes).owner).empty(); }

bool fdinfo(std::string_view bytes) { return !drm::parse_fdinfo(bytes).driver.empty(); }

// The same bytes as a job's output, and as the record in its shared memory.
bool progress(std::string_view bytes) {
  const auto bars = make_tqdm_meter();
  const auto pattern = make_pattern_meter({.regex = R"((\S+) tok/s)"});
  std::int64_t time_ns = 0;
  LineSplitter lines([&](std::string_view line, std::int64_t /*when*/) {
    time_ns += kNsPerSecond;
    bars->take(line, time_ns);
    (*pattern)->take(line, time_ns);
  });
  lines.feed(bytes, 0);
  lines.end_line();
  const MemoryFile file(bytes);
  const auto record = read_step_record(file.file());
  Process process;
  process.metrics.set(ProcessMetric::memory_bytes, kGiB);
  if (const FrameworkMemory* memory = record ? memory_on_card(*record, {.uuid = "GPU-a"}, process) : nullptr)
    set_framework_metrics(process.metrics, *memory, 0);
  const bool recent = read_progress_record(file.file(), 0).has_value();
  const bool printed = bars->result().has_value();
  return (*pattern)->result() || printed || record || recent;
}

// A /proc and a /sys. Each file is "@NAME", a line feed and its content; "@sample" reads them all.
bool kernel_files(std::string_view bytes) {
  const TempFolder folder;
  folder.link(strf("proc/{}/fd/3", kPid), "/dev/dri/renderD128");
  const SystemRoots roots{folder.path("proc"), folder.path("sys")};
  ManualClock clock;
  HostReader host(roots, clock);
  ProcessReader processes(roots, clock);
  CpuQuotaMeter quota;
  std::unique_ptr<Backend> backend;
  std::unique_ptr<CardReader> card;
  std::size_t samples = 0;
  bool understood = false;
  for (std::string_view part : split(bytes, '@')) {
    const std::string_view name = take_line(part);
    if (name != "sample") write_part(folder, name, part);
    if (name != "sample" || ++samples > kMostSamples) continue;
    clock.set(clock.steady_ns() + 10 * kNsPerSecond);
    understood = host.read()[HostMetric::cpu_busy_ratio] || understood;
    Process process;
    process.pid = kPid;
    processes.describe({&process, 1});
    KernelFolder proc(roots.proc);
    KernelFolder sys(roots.sys);
    quota.sample(proc, sys, kPid, clock.steady_ns());
    count_allowed_cpus(proc, sys, {&kPid, 1});
    if (!card) {
      backend = drm::start_backend(roots, {"amd", "intel"}, clock);
      if (!backend || !backend->survey() || backend->card_count() == 0) continue;
      card = backend->open(0, {.inventory = true}, clock);
    }
    Gpu gpu = card->read_levels();
    card->read_rates(gpu);
    understood = gpu.metrics[GpuMetric::utilization_ratio] || understood;
  }
  return understood;
}

}  // namespace gpuwhy::fuzz
