#include "bench/libraries.hpp"

#include "base/files.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "tracer/cupti_library.hpp"
#include "tracer/path_patterns.hpp"

namespace gpuwhy::bench {
namespace {

constexpr int kOldestCublas = 11;

void add_matches(const std::string& pattern, std::vector<std::string>& paths) {
  for (std::string& path : tracer::paths_matching(pattern)) paths.push_back(std::move(path));
}

// As the tracer looks, and in the environment of the Python on PATH.
tracer::CuptiPlaces library_places() {
  auto places = tracer::CuptiPlaces::of_this_process();
  const std::string path = environment("PATH");
  for (const std::string_view folder : split(path, ':')) {
    if (!folder.starts_with('/') || !path_exists(strf("{}/python3", folder))) continue;
    places.prefixes.push_back(strf("{}/..", folder));
    break;
  }
  places.prefixes.emplace_back("/usr/local");
  return places;
}

}  // namespace

std::vector<std::string> openblas_candidates() {
  if (const std::string named = environment("GPUWHY_OPENBLAS"); !named.empty()) return {named};
  std::vector<std::string> paths = {"libopenblas.so.0", "libopenblasp.so.0"};
  for (const std::string& prefix : library_places().prefixes)
    add_matches(tracer::as_pattern(prefix) + "/lib/libopenblas.so.0", paths);
  return paths;
}

std::vector<std::string> cublas_candidates(int driver_major) {
  if (const std::string named = environment("GPUWHY_CUBLAS"); !named.empty()) return {named};
  const auto places = library_places();
  std::vector<std::string> paths;
  // One of a newer CUDA than the driver's cannot start.
  for (int major = std::min(driver_major, 99); major >= kOldestCublas; --major) {
    const std::string file = strf("libcublas.so.{}", major);
    paths.push_back(file);
    for (const std::string& prefix : places.prefixes) {
      for (const char* folder :
           {"lib*/python3*/*-packages/nvidia/cu*/lib", "lib*/python3*/*-packages/torch/lib", "lib"})
        add_matches(strf("{}/{}/{}", tracer::as_pattern(prefix), folder, file), paths);
    }
    for (const std::string& toolkit : places.toolkits) {
      for (const char* folder : {"lib64", "targets/*/lib", "lib"})
        add_matches(strf("{}/{}/{}", toolkit, folder, file), paths);
    }
  }
  return paths;
}

}  // namespace gpuwhy::bench
