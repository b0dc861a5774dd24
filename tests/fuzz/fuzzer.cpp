// libFuzzer's entry, for the target that GPUWHY_FUZZ_TARGET names.
#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "base/files.hpp"
#include "base/terminal.hpp"
#include "targets.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace gpuwhy;
  static const auto* const target =
      std::ranges::find(fuzz::kTargets, environment("GPUWHY_FUZZ_TARGET"), &fuzz::Target::name);
  if (target == std::end(fuzz::kTargets)) {
    tell("GPUWHY_FUZZ_TARGET must name a folder of tests/fuzz/cases");
    std::_Exit(2);
  }
  target->accepts({reinterpret_cast<const char*>(data), size});
  return 0;
}
