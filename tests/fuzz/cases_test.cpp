// Replays the seeds, and every input that once broke a parser, so that the sanitizers see them in CI.
#include <gtest/gtest.h>

#include <filesystem>

#include "base/files.hpp"
#include "targets.hpp"

namespace gpuwhy::fuzz {
namespace {

TEST(FuzzCases, EverySeedIsAcceptedAndNoFindingBreaksItsParser) {
  for (const Target& target : kTargets) {
    int seeds = 0;
    for (const auto& file :
         std::filesystem::directory_iterator("tests/fuzz/cases/" + std::string(target.name))) {
      SCOPED_TRACE(file.path());
      const bool accepted = target.accepts(read_file(file.path(), 1U << 24U).value());
      if (!file.path().filename().string().starts_with("seed-")) continue;
      ++seeds;
      EXPECT_TRUE(accepted);
    }
    EXPECT_GT(seeds, 0) << target.name;
  }
}

}  // namespace
}  // namespace gpuwhy::fuzz
