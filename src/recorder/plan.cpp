#include "recorder/plan.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/format.hpp"
#include "base/output_file.hpp"
#include "base/shell_words.hpp"
#include "base/terminal.hpp"
#include "base/text.hpp"
#include "render/json_writer.hpp"
#include "ssh/ssh_call.hpp"

namespace gpuwhy::recorder {
namespace {

struct KindName {
  std::string_view name;
  std::uint32_t bits;
};

constexpr KindName kKindNames[] = {
    {"cuda", tracer::kUsualCudaKinds}, {"nvtx", tracer::kNvtx},
    {"metrics", tracer::kMetrics},     {"kernels", tracer::kKernels},
    {"copies", tracer::kCopies},       {"memsets", tracer::kMemsets},
    {"runtime", tracer::kRuntime},     {"driver", tracer::kDriver},
    {"sync", tracer::kSync},           {"allocations", tracer::kAllocations},
    {"graphs", tracer::kGraphs},       {"queries", tracer::kQueries | tracer::kRuntime | tracer::kDriver},
};

}  // namespace

Result<std::uint32_t> parse_kinds(std::string_view list) {
  std::uint32_t kinds = 0;
  for (const std::string_view word : split(list, ',')) {
    const auto* kind = std::ranges::find(kKindNames, to_lower(trim(word)), &KindName::name);
    if (kind == std::end(kKindNames)) {
      std::vector<std::string> names;
      for (const KindName& known : kKindNames) names.emplace_back(known.name);
      return wrong_call(strf("--trace: there is no kind '{}'; choose from {}", word, join(names, ", ")));
    }
    kinds |= kind->bits;
  }
  return kinds;
}

std::string choose_output(const Plan& plan) {
  std::string file = plan.output;
  const std::string ending = std::filesystem::path(file).extension().string();
  const std::string stem = file.substr(0, file.size() - ending.size());
  for (int number = 2; !check_output_file(file, plan.force) && check_output_file(file, true); ++number)
    file = strf("{}.{}{}", stem, number, ending);
  if (file != plan.output)
    tell(strf("{} exists, so the trace goes to {}; --force replaces it", plan.output, file));
  return file;
}

void tell_start(const Plan& plan, const std::string& file) {
  if (plan.quiet) return;
  const bool takes_cupti = (plan.settings.kinds & tracer::kCuptiKinds) != 0;
  tell(strf("recording {}to {}{}", plan.sampler.demo_scenario ? "a simulated GPU " : "", file,
            takes_cupti
                ? "; CUPTI takes one subscriber, so a profiler started later, such as torch.profiler, "
                  "may lose its GPU events"
                : ""));
}

void tell_written(const Outcome& outcome) {
  const std::string counts = strf("{} from {}, ", count_of(outcome.events, "event"),
                                  count_of(outcome.processes, "process", "processes"));
  tell(strf("wrote {0} ({1}{2}); next: gpuwhy trace summary {3}", outcome.file, outcome.counted ? counts : "",
            format_bytes(static_cast<double>(outcome.bytes)), shell_quote(outcome.file)));
}

std::string outcome_json(const Outcome& outcome, bool simulated) {
  JsonWriter json;
  json.begin_object();
  json.key("schema").integer(1);
  json.key("simulated").boolean(simulated);
  json.key("exit_status").integer(outcome.exit_status);
  json.key("file").text_or_null(outcome.file);
  json.key("bytes").integer(outcome.bytes);
  for (const auto& [name, count] : {std::pair{"process_count", outcome.processes},
                                    {"event_count", outcome.events},
                                    {"gpu_event_count", outcome.gpu_events},
                                    {"lost_records", outcome.lost_records}}) {
    json.key(name).integer(outcome.counted ? std::optional(count) : std::nullopt);
  }
  json.end_object();
  return json.take_line();
}

std::optional<std::string> locate_command(const Plan& plan) {
  if (plan.command.empty()) return std::nullopt;
  const std::string& name = plan.command.front();
  const std::string folders = name.find('/') == name.npos ? environment("PATH", "/usr/bin:/bin") : ".";
  for (const std::string_view folder : split(folders, ':')) {
    std::error_code ignored;
    const auto path =
        std::filesystem::absolute(std::filesystem::path(plan.folder.value_or(".")) / folder / name, ignored);
    if (is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0)
      return path.lexically_normal().string();
  }
  return std::nullopt;
}

void prepare_search(const Plan& plan) {
  if (std::getenv(kJobLibraryPathVariable) != nullptr) {
    const std::string path = environment(kJobLibraryPathVariable);
    path.empty() ? unsetenv("LD_LIBRARY_PATH") : setenv("LD_LIBRARY_PATH", path.c_str(), 1);
    unsetenv(kJobLibraryPathVariable);
  }
  if (plan.cupti) {
    std::error_code ignored;
    setenv(tracer::kCuptiVariable, std::filesystem::absolute(*plan.cupti, ignored).c_str(), 1);
  }
  if (const auto program = locate_command(plan)) setenv(tracer::kProgramVariable, program->c_str(), 1);
}

}  // namespace gpuwhy::recorder
