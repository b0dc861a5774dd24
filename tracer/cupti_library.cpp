#include "tracer/cupti_library.hpp"

#include <link.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdlib>

#include "tracer/path_patterns.hpp"
#include "tracer/settings.hpp"

namespace gpuwhy::tracer {
namespace {

// As cuptiGetVersion counts.
constexpr std::uint32_t kFirstOfCuda11 = 13;
constexpr std::uint32_t kFirstOfCuda14 = 140000;

constexpr const char* kNeedsDriver = " works only with NVIDIA's own driver";

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string parent_of(const std::string& path) { return path.substr(0, path.rfind('/')); }
std::string file_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

// The 12 of libcupti.so.12 and the 11 of libcupti.so.11.8. Names such as libcupti.so.2025.1 give 0.
int cuda_major_of(const std::string& path) {
  const std::size_t at = path.rfind(".so.");
  const long major = at == std::string::npos ? 0 : std::strtol(path.c_str() + at + 4, nullptr, 10);
  return major >= 1 && major < 100 ? static_cast<int>(major) : 0;
}

class CandidateList {
 public:
  void add_folder(const std::string& pattern) {
    for (const std::string& path : paths_matching(pattern + "/libcupti.so.1[1-3]*")) add(path);
  }

  void add_python_packages(const std::string& pattern) {
    for (const char* place :
         {"/nvidia/cu1?/lib", "/nvidia/cuda_cupti/lib", "/torch/lib", "/triton/backends/nvidia/lib/cupti"}) {
      add_folder(pattern + place);
    }
  }

  void add_toolkit(const std::string& pattern) {
    for (const char* place : {"/extras/CUPTI/lib64", "/lib64", "/targets/*/lib", "/lib"})
      add_folder(pattern + place);
  }

  void add(const std::string& path) {
    if (std::ranges::find(paths, path) == paths.end()) paths.push_back(path);
  }

  std::vector<std::string> paths;
};

// NVIDIA's libcupti needs the private tables of NVIDIA's driver. Without them, version 13.2 overflows the
// stack in its first call.
bool lacks_its_driver(void* library, void* driver) {
  return dlsym(library, "cuptiProfilerInitialize") != nullptr &&
         (driver == nullptr || dlsym(driver, "cuGetExportTable") == nullptr);
}

std::optional<CuptiLibrary> try_cupti(const std::string& path, void* driver, std::string& trouble) {
  void* handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr) {
    const char* why = dlerror();
    trouble = why != nullptr ? why : path + " cannot be loaded";
    return std::nullopt;
  }
  CuptiLibrary library{handle, path};
  const auto get_version = GPUWHY_CUDA_FUNCTION(handle, cuptiGetVersion);
  if (lacks_its_driver(handle, driver)) {
    trouble = path + kNeedsDriver;
  } else if (get_version == nullptr || get_version(&library.version) != cupti::kSuccess) {
    trouble = path + " is no CUPTI library";
  } else if (library.version < kFirstOfCuda11 || library.version >= kFirstOfCuda14) {
    trouble = path + " has CUPTI version " + std::to_string(library.version) +
              ", and only those of CUDA 11 to 13 are known";
  } else {
    if (Dl_info found{}; dladdr(reinterpret_cast<void*>(get_version), &found) != 0)
      library.path = found.dli_fname;
    return library;
  }
  dlclose(handle);
  return std::nullopt;
}

}  // namespace

std::string CuptiLibrary::explain(cupti::Code code) const {
  if (code == cupti::kMultipleSubscribers) {
    return "another tool holds CUPTI, which takes only one; turn the program's own profiler off, or "
           "give its trace to 'gpuwhy trace summary'";
  }
  const char* name = nullptr;
  if (const auto get = GPUWHY_CUDA_FUNCTION(handle, cuptiGetResultString)) get(code, &name);
  std::string text = path + " gave " + (name != nullptr ? name : "error " + std::to_string(code));
  if (code == cupti::kNotInitialized) text += "; it may be newer than the driver: name another with --cupti";
  if (code == cupti::kInsufficientPrivileges) text += "; this driver lets only administrators profile";
  return text;
}

CuptiPlaces CuptiPlaces::of_this_process() {
  CuptiPlaces places;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t /*size*/, void* list) {
        if (object->dlpi_name != nullptr && *object->dlpi_name != 0)
          static_cast<std::vector<std::string>*>(list)->emplace_back(object->dlpi_name);
        return 0;
      },
      &places.loaded);

  // A virtual environment's interpreter is a link, so both the name that was run and the file count.
  char resolved[PATH_MAX] = {};
  const bool has_file = readlink("/proc/self/exe", resolved, sizeof resolved - 1) > 0;
  const auto* started = reinterpret_cast<const char*>(getauxval(AT_EXECFN));  // NOLINT(*-int-to-ptr)
  for (const std::string& program : {std::string(started != nullptr ? started : ""),
                                     std::string(has_file ? resolved : ""), variable(kProgramVariable)}) {
    if (program.find('/') != std::string::npos) places.prefixes.push_back(parent_of(program) + "/..");
  }
  for (const char* name : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    if (!variable(name).empty()) places.prefixes.push_back(variable(name));
  }
  if (!variable("HOME").empty()) places.prefixes.push_back(variable("HOME") + "/.local");

  const std::string search = variable("LD_LIBRARY_PATH") + ':';
  for (std::size_t at = 0, end = 0; (end = search.find(':', at)) != std::string::npos; at = end + 1) {
    if (end > at) places.folders.push_back(search.substr(at, end - at));
  }
  for (const char* name : {"CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"}) {
    if (!variable(name).empty()) places.toolkits.push_back(as_pattern(variable(name)));
  }
  places.toolkits.insert(places.toolkits.end(), {"/usr/local/cuda", "/usr/local/cuda-*", "/opt/cuda"});
  return places;
}

std::vector<std::string> cupti_candidates(const CuptiPlaces& places) {
  CandidateList list;
  int runtime_major = 0;
  for (const std::string& library : places.loaded) {
    if (file_name(library).starts_with("libcupti")) return {library};
    if (file_name(library).starts_with("libcudart")) runtime_major = cuda_major_of(library);
  }
  for (const std::string& library : places.loaded) {
    if (!file_name(library).starts_with("libcudart")) continue;
    list.add_folder(as_pattern(parent_of(library)));
    list.add_folder(as_pattern(parent_of(library)) + "/../extras/CUPTI/lib64");
  }
  std::vector<std::string> packages;
  for (const std::string& library : places.loaded) {
    constexpr std::string_view kEnding = "-packages";
    const std::size_t at = library.find("-packages/");
    if (at == std::string::npos) continue;
    const std::string root = library.substr(0, at + kEnding.size());
    if (std::ranges::find(packages, root) != packages.end()) continue;
    packages.push_back(root);
    list.add_python_packages(as_pattern(root));
  }
  for (const std::string& folder : places.folders) list.add_folder(as_pattern(folder));
  for (const std::string& prefix : places.prefixes) {
    list.add_python_packages(as_pattern(prefix) + "/lib*/python3*/*-packages");
    list.add_folder(as_pattern(prefix) + "/lib");
  }
  for (const std::string& toolkit : places.toolkits) list.add_toolkit(toolkit);
  std::ranges::stable_partition(
      list.paths, [&](const std::string& path) { return cuda_major_of(path) == runtime_major; });
  return list.paths;
}

std::optional<CuptiLibrary> load_cupti(void* driver, std::string& trouble) {
  if (const std::string named = variable(kCuptiVariable); !named.empty())
    return try_cupti(named, driver, trouble);

  int driver_version = 0;  // 12040 for 12.4.
  if (const auto get = driver != nullptr ? GPUWHY_CUDA_FUNCTION(driver, cuDriverGetVersion) : nullptr)
    get(&driver_version);
  const int driver_major = driver_version > 0 ? driver_version / 1000 : INT_MAX;
  std::vector<std::string> candidates = cupti_candidates(CuptiPlaces::of_this_process());
  // Last, whatever the loader's own cache knows.
  for (const char* ending :
       {"13", "12", "11.8", "11.7", "11.6", "11.5", "11.4", "11.3", "11.2", "11.1", "11.0"})
    candidates.push_back(std::string("libcupti.so.") + ending);

  std::string first_refusal;
  for (const std::string& path : candidates) {
    std::string refusal;
    if (cuda_major_of(path) > driver_major) {
      refusal =
          path + " needs a newer driver than this one, which is for CUDA " + std::to_string(driver_major);
    } else if (auto library = try_cupti(path, driver, refusal)) {
      return library;
    }
    if (first_refusal.empty() && path.find('/') != std::string::npos) first_refusal = refusal;
  }
  trouble = first_refusal;
  if (first_refusal.ends_with(kNeedsDriver)) return std::nullopt;
  trouble = "no usable libcupti was found" + (first_refusal.empty() ? "" : " (" + first_refusal + ")") +
            "; install it with 'pip install " +
            (driver_major == 11   ? "nvidia-cuda-cupti-cu11"
             : driver_major == 12 ? "nvidia-cuda-cupti-cu12"
                                  : "nvidia-cuda-cupti") +
            "' or with the CUDA toolkit, or name one with --cupti";
  return std::nullopt;
}

}  // namespace gpuwhy::tracer
