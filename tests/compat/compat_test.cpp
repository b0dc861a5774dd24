#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <set>

#include "base/text.hpp"
#include "compat/smi_fields.hpp"
#include "compat/zabbix_key.hpp"

namespace gpuwhy::compat {
namespace {

using Words = std::vector<std::string>;

SmiField field_named(std::string_view name) { return find_smi_field(name).value_or(SmiField()); }

TEST(ZabbixKey, ParametersAreQuotedAsZabbixDoes) {
  const auto parameters = [](const Words& words) { return parse_zabbix_key(words)->parameters; };
  EXPECT_EQ(parameters({"k"}), Words());
  EXPECT_EQ(parameters({"k[]"}), Words());
  EXPECT_EQ(parameters({R"(k[ 0, "a,\"]" ])"}), (Words{"0", R"(a,"])"}));
  EXPECT_EQ(parameters({"k[,b]"}), (Words{"", "b"}));
  EXPECT_EQ(parameters({"k", "0", ""}), Words{"0"});
  for (const char* key : {"k[", "k[0", "k[\"0]", "k[\"0\"1]", "k[[0]]", "k[0]x"}) {
    EXPECT_FALSE(parse_zabbix_key({key})) << key;
  }
}

TEST(SmiFields, EachNameHasOneMeaning) {
  for (const SmiField& field : smi_fields()) {
    for (const std::string_view name : split(field.names, ' ')) {
      EXPECT_EQ(field_named(name).name(), field.name());
    }
  }
  EXPECT_EQ(field_named("clocks_throttle_reasons.gpu_idle").name(), "clocks_event_reasons.gpu_idle");
  EXPECT_EQ(field_named("sm_active_ratio").metric, GpuMetric::sm_active_ratio);
  EXPECT_FALSE(find_smi_field("memory"));
}

TEST(SmiFields, ValuesAreSpelledAsNvidiaSmiDoes) {
  Gpu card{.pci_bus_id = "00000001:3B:02.0", .compute_mode = "exclusive_process"};
  card.metrics.set(GpuMetric::power_watts, 70.5);
  card.metrics.set(GpuMetric::utilization_ratio, 0.29);
  card.metrics.set(GpuMetric::performance_state, 8.0);
  card.metrics.set(GpuMetric::clock_event_idle, 0.0);
  card.metrics.set(GpuMetric::clock_event_sw_thermal, 1.0);
  card.metrics.set(GpuMetric::fan_ratio, Absence::unsupported);
  const std::pair<const char*, const char*> expected[] = {
      {"power.draw", "70.50"},
      {"utilization.gpu", "29"},
      {"pstate", "P8"},
      {"pci.domain", "0x0001"},
      {"pci.bus", "0x3B"},
      {"pci.device", "0x02"},
      {"compute_mode", "Exclusive_Process"},
      {"clocks_event_reasons.active", "0x0000000000000020"},
      {"clocks_event_reasons.gpu_idle", "Not Active"}};
  for (const auto& [name, text] : expected) EXPECT_EQ(field_named(name).read({}, card).text, text);
  EXPECT_EQ(field_named("fan.speed").read({}, card).absent, Absence::unsupported);
}

TEST(SmiFields, HeadersAndAliasesAreThoseOfTheCaptures) {
  const std::string folder = "../shared/corpus/nvidia-smi-captures";
  if (!std::filesystem::exists(folder)) GTEST_SKIP() << "no corpus";
  std::set<std::string_view> seen;
  int aliases = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    std::ifstream file(entry.path());
    for (std::string line; std::getline(file, line);) {
      if (line.starts_with("timestamp, driver_version")) {
        for (const std::string_view cell : split(line, ',')) {
          std::string_view unit = trim(cell);
          const std::string_view name = take_word(unit);
          const auto field = find_smi_field(name);
          if (!field) continue;
          seen.insert(field->name());
          EXPECT_EQ(trim(unit), field->unit().empty() ? "" : '[' + std::string(field->unit()) + ']') << name;
        }
      } else if (const auto words = split(line, '"'); line.starts_with('"') && words.size() >= 5) {
        // Of the help text: "name" or "alias".
        if (words[2] != " or " || !find_smi_field(words[1])) continue;
        ++aliases;
        EXPECT_EQ(field_named(words[3]).name(), field_named(words[1]).name()) << line;
      }
    }
  }
  EXPECT_GT(aliases, 0);
  for (const SmiField& field : smi_fields()) EXPECT_TRUE(seen.contains(field.name())) << field.name();
}

}  // namespace
}  // namespace gpuwhy::compat
