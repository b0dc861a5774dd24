#include <gtest/gtest.h>

#include <random>

#include "base/text.hpp"
#include "compat/smi_fields.hpp"
#include "smi/call.hpp"
#include "smi/fields.hpp"
#include "smi/outline.hpp"

namespace gpuwhy::smi {
namespace {

// Each name in it that is no field.
std::string strays_in(const std::vector<Entry>& entries) {
  std::string strays;
  for (const Entry& entry : entries) {
    std::vector<std::string_view> names;
    if (entry.children.empty() && !entry.field.starts_with('!')) names.push_back(entry.field);
    if (!entry.children.empty() && !entry.field.empty()) names.push_back(entry.field);
    for (const std::string_view mark : entry.marks) {
      if (mark.starts_with('+') || mark.starts_with('-')) names.push_back(mark.substr(1));
    }
    for (const std::string_view name : names) {
      if (find_field(name) == nullptr) strays.append(entry.label).append(":").append(name).append(" ");
    }
    strays += strays_in(entry.children);
  }
  return strays;
}

TEST(SmiOutline, NamesOnlyFields) {
  EXPECT_EQ(strays_in(card_outline()), "");
  EXPECT_EQ(strays_in(mig_outline()), "");
  EXPECT_TRUE(is_section("ROW_REMAPPER"));
  EXPECT_FALSE(is_section(">=580"));
}

TEST(SmiTable, EachNameHasOneMeaning) {
  for (const auto table : {query_fields(), report_fields()}) {
    for (const Field& field : table) {
      for (const std::string_view name : split(field.names, ' ')) EXPECT_EQ(find_field(name), &field) << name;
    }
  }
  const Field* reasons = find_query_field("clocks_event_reasons.active");
  ASSERT_NE(reasons, nullptr);
  EXPECT_EQ(find_query_field("Clocks_Throttle_Reasons.active"), reasons);
  for (const char* name : {"", "memory", "brand", "name gpu_name"})
    EXPECT_EQ(find_query_field(name), nullptr);
}

TEST(SmiTable, AgreesWithTheFieldsOverTheCatalogue) {
  for (const compat::SmiField& other : compat::smi_fields()) {
    const Field* field = find_query_field(other.name());
    ASSERT_NE(field, nullptr) << other.name();
    EXPECT_EQ(field->names, other.names);
    EXPECT_EQ(field->style.unit, other.unit());
  }
}

TEST(SmiCall, ALoopTakesANumberOnlyIfOneFollows) {
  const auto interval_ms = [](const std::vector<std::string>& words) {
    return std::get<Call>(parse_call(words)).interval_ns / 1'000'000;
  };
  EXPECT_EQ(interval_ms({}), 0);
  EXPECT_EQ(interval_ms({"-l", "-i", "0"}), 5000);
  EXPECT_EQ(interval_ms({"-l", "2"}), 2000);
  EXPECT_EQ(interval_ms({"--loop-ms=250", "-q"}), 250);
  EXPECT_EQ(interval_ms({"--demo", "dmon", "-d", "3"}), 3000);
}

TEST(SmiCall, AnyWordsGiveASoundCallOrARefusal) {
  const auto vocabulary = split(
      "-L|-q|-x|-d|-i|-l|-lms|-pl|-f|-s|-c|-o|-m|dmon|pmon|topo|--query-gpu|--format=csv|"
      "0|1|-1|99999999999999999999|nan|,|=||ECC|pu|DT|\x1b[2J|-r",
      '|');
  std::mt19937 random(10);
  int accepted = 0;
  for (int round = 0; round < 5000; ++round) {
    std::vector<std::string> words(random() % 5);
    for (std::string& word : words) word = vocabulary[random() % vocabulary.size()];
    const auto parsed = parse_call(words);
    if (const auto* refusal = std::get_if<Refusal>(&parsed)) {
      EXPECT_TRUE(refusal->status == kExitInvalid || refusal->status == kExitUnavailable);
      EXPECT_EQ(refusal->text.find('\x1b'), std::string::npos);
      continue;
    }
    const Call& call = std::get<Call>(parsed);
    accepted += words.empty() ? 0 : 1;
    EXPECT_GE(call.interval_ns, 0);
    EXPECT_EQ(call.watts > 0, call.mode == Mode::power_limit);
    EXPECT_TRUE(call.mode != Mode::query_gpu || !call.fields.empty());
  }
  EXPECT_GT(accepted, 100);
}

}  // namespace
}  // namespace gpuwhy::smi
