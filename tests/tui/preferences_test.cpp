#include "tui/preferences.hpp"

#include <gtest/gtest.h>

#include <optional>

#include "support/temp_folder.hpp"

namespace gpuwhy::tui {
namespace {

TEST(Preferences, EveryValueOfTheFirstReleaseKeepsItsMeaning) {
  using enum SortKey;
  const TempFolder folder;
  const auto load = [&](const std::string& key, const char* value) {
    const auto loaded = load_preferences(folder.write("top.toml", key + " = '" + value + "'"));
    return loaded ? std::optional(*loaded) : std::nullopt;
  };
  for (const auto& [name, sort] : {std::pair{"gpu", gpu},
                                   {"memory", memory},
                                   {"util", util},
                                   {"cpu", cpu},
                                   {"host_memory", host_memory},
                                   {"age", age},
                                   {"user", user},
                                   {"job", job},
                                   {"pid", pid},
                                   {"command", command}})
    EXPECT_EQ(load("sort", name), Preferences{.sort = sort}) << name;
  for (const auto& [name, grouping] : {std::pair{"none", Grouping::none},
                                       {"job", Grouping::job},
                                       {"user", Grouping::user},
                                       {"tree", Grouping::tree}})
    EXPECT_EQ(load("group", name), Preferences{.grouping = grouping}) << name;
}

TEST(Preferences, ComeBackAsSavedAndABadFileNamesItsLine) {
  const TempFolder folder;
  const std::string path = folder.path("new/top.toml");
  EXPECT_EQ(*load_preferences(path), Preferences());
  const Preferences chosen{SortKey::host_memory, true, Grouping::tree, true, false};
  ASSERT_TRUE(save_preferences(path, chosen));
  EXPECT_EQ(*load_preferences(path), chosen);
  EXPECT_EQ(load_preferences(folder.write("a", "\xEF\xBB\xBFsort = 'pid' # mine\r\n"))->sort, SortKey::pid);
  for (const std::string bad : {"sort = 3", "sort = 'size'", "mouse = 'no'", "colour = true", "[[", "\xFF"}) {
    const auto loaded = load_preferences(folder.write("b", "reverse = true\n" + bad));
    ASSERT_FALSE(loaded) << bad;
    EXPECT_TRUE(loaded.error().message.starts_with(folder.path("b") + ", line ")) << loaded.error().message;
  }
}

}  // namespace
}  // namespace gpuwhy::tui
