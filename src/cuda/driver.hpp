// CUDA's driver library. Any of its calls may crash or never return, so it is loaded only in an
// IsolatedChild.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/dynamic_library.hpp"
#include "cuda/abi.hpp"

// Calls the function of that name. One that the library lacks gives kNotFound.
#define GPUWHY_CUDA_CALL(library, name, ...) \
  (library).call<decltype(::gpuwhy::cuda::name)>(#name __VA_OPT__(, ) __VA_ARGS__)

namespace gpuwhy::cuda {

// Why CUDA cannot be used.
struct Trouble {
  std::string reason;  // A fixed word.
  std::string message;
  std::string advice;
};

class Library {
 public:
  // With a scenario, the simulated one. The error holds the loader's own words.
  static Result<Library> load(const std::optional<std::string>& demo_scenario);

  template <typename Function, typename... Values>
  Code call(const char* name, Values... values) const {
    Function* function = library_.find<Function>(name);
    return function != nullptr ? function(values...) : kNotFound;
  }

  void* handle() const { return library_.handle(); }
  bool simulated() const;
  int version() const;  // 12040 for 12.4; 0 when it does not say.
  std::string describe(Code code) const;

  // Initialises CUDA, and lists its devices in its own order, as "GPU-...".
  std::optional<Trouble> start(std::vector<std::string>& uuids) const;

 private:
  explicit Library(DynamicLibrary library) : library_(library) {}

  DynamicLibrary library_;
};

std::string version_text(int version);

}  // namespace gpuwhy::cuda
