#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <random>

#include "base/bytes.hpp"
#include "base/calendar.hpp"
#include "base/format.hpp"
#include "base/output_file.hpp"
#include "base/safe_text.hpp"
#include "base/shell_words.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace gpuwhy {
namespace {

TEST(SafeText, ReplacesEveryKindOfBadSequence) {
  EXPECT_EQ(printable("\xF8GPU"), "\uFFFDGPU");
  EXPECT_EQ(printable("\xC0\x80"), "\uFFFD\uFFFD");                   // Overlong.
  EXPECT_EQ(printable("\xED\xA0\x80"), "\uFFFD\uFFFD\uFFFD");         // A surrogate.
  EXPECT_EQ(printable("a\xE8\xA8"), "a\uFFFD\uFFFD");                 // Cut short.
  EXPECT_EQ(printable("a\nb\x1b[2J\xC2\x9B"), "a b\uFFFD[2J\uFFFD");  // Controls.
  EXPECT_EQ(printable("訓練 é 😀"), "訓練 é 😀");
}

TEST(SafeText, CountsColumnsNotBytes) {
  EXPECT_EQ(display_width("訓練e\u0301"), 5);
  EXPECT_EQ(truncate("訓練訓練", 6), "訓練…");
  EXPECT_EQ(truncate("abc", 3), "abc");
  EXPECT_EQ(wrap("is at 85 % now", 8), (std::vector<std::string>{"is at", "85 % now"}));
}

TEST(SafeText, AnyBytesBecomeTextThatFits) {
  std::mt19937 random(1);
  for (int round = 0; round < 3000; ++round) {
    std::string bytes;
    for (auto count = random() % 40; count > 0; --count) {
      const char* pieces[] = {" ", "%", "訓"};
      random() % 2 == 0 ? bytes += pieces[random() % 3] : bytes += static_cast<char>(random());
    }
    const std::string text = printable(bytes);
    ASSERT_EQ(printable(text), text);
    const int columns = 2 + static_cast<int>(random() % 12);
    ASSERT_LE(display_width(truncate(text, columns)), columns);
    std::string joined;
    for (const std::string& line : wrap(text, columns)) {
      ASSERT_LE(display_width(line), columns);
      joined += line;
    }
    std::string expected = text;
    std::erase(expected, ' ');
    std::erase(joined, ' ');
    ASSERT_EQ(joined, expected);
  }
}

TEST(Text, NumbersMustBeWholeAndFinite) {
  EXPECT_EQ(parse_double(" 1.5e3\n"), 1500);
  for (const char* bad : {"", "1x", "nan", "inf", "1,5"}) EXPECT_FALSE(parse_double(bad)) << bad;
  EXPECT_FALSE(parse_unsigned("-1"));
}

TEST(Units, Durations) {
  EXPECT_EQ(*parse_duration_ns("250ms"), 250 * kNsPerMs);
  EXPECT_EQ(*parse_duration_ns("1.5"), 1500 * kNsPerMs);
  EXPECT_EQ(*parse_duration_ns("1h30m"), 5400 * kNsPerSecond);
  EXPECT_EQ(*parse_duration_ns("30d"), kNsPerSecond * 30 * 86400);
  for (const char* bad : {"", "s", "-1", "1 2", "5x", "1e9", "99999999d", "1h30", "2m 5"})
    EXPECT_FALSE(parse_duration_ns(bad)) << bad;
}

TEST(Units, Sizes) {
  EXPECT_EQ(*parse_bytes("20GiB"), 20 * kGiB);
  EXPECT_EQ(*parse_bytes("1.5 GB"), 1.5e9);
  EXPECT_FALSE(parse_bytes("20 apples"));
}

TEST(Units, ForPeople) {
  EXPECT_EQ(format_bytes(81559 * kMiB), "79.6 GiB");
  EXPECT_EQ(format_byte_rate(50.33e9), "50.3 GB/s");
  EXPECT_EQ(format_percent(0.002), "0.2 %");
  EXPECT_EQ(format_duration(59.7), "1 min");
  EXPECT_EQ(format_duration(7830), "2 h 10 min");
  EXPECT_EQ(format_duration(-5000), "-1 h 23 min");
  EXPECT_EQ(format_age(273600), "3d4h");
}

TEST(Calendar, MomentsAsTyped) {
  setenv("TZ", "XXX-1", 1);  // One hour east.
  tzset();
  const std::int64_t noon_ns = 1769860800 * kNsPerSecond;
  const auto utc = [&](const char* text) { return format_utc(*parse_moment(text, noon_ns)); };
  EXPECT_EQ(utc("now"), "2026-01-31T12:00:00.000Z");
  EXPECT_EQ(utc("2h ago"), "2026-01-31T10:00:00.000Z");
  EXPECT_EQ(utc("03:00"), "2026-01-31T02:00:00.000Z");
  EXPECT_EQ(utc("23:00:15"), "2026-01-30T22:00:15.000Z");
  EXPECT_EQ(utc("2026-01-02"), "2026-01-01T23:00:00.000Z");
  EXPECT_EQ(utc("2026-01-02T03:04:05.25-05:30"), "2026-01-02T08:34:05.250Z");
  EXPECT_EQ(utc("2026-01"), "2025-12-31T23:00:00.000Z");
  EXPECT_EQ(utc("today"), "2026-01-30T23:00:00.000Z");
  EXPECT_EQ(utc("yesterday 03:00"), "2026-01-30T02:00:00.000Z");
  EXPECT_EQ(utc("1769860801"), "2026-01-31T12:00:01.000Z");
  for (const char* bad :
       {"", "2026-02-30", "25:00", "yesterday-ish", "today noon", "2026-13", "2026-01-02T03:04+"}) {
    EXPECT_FALSE(parse_moment(bad, noon_ns)) << bad;
  }
}

TEST(OutputFile, APrivateFileStaysPrivateAndAnOldDraftIsLeftAlone) {
  namespace fs = std::filesystem;
  const std::string path = strf("{}gpuwhy-output-{}", testing::TempDir(), getpid());
  const std::string old_draft = strf("{}.{}.part", path, getpid());
  ASSERT_TRUE(write_output_file(path, "old", true));
  ASSERT_TRUE(write_output_file(old_draft, "left", true));
  const fs::perms owner_only = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(path, owner_only);
  EXPECT_TRUE(write_output_file(path, "new", true));
  EXPECT_EQ(read_file(path), "new");
  EXPECT_EQ(fs::status(path).permissions(), owner_only);
  EXPECT_EQ(read_file(old_draft), "left");
  fs::remove(path);
  fs::remove(old_draft);
}

TEST(Bytes, AMessageComesBackWholeOrNotAtAll) {
  const std::vector<std::string> words = {"a", std::string("b\0c", 3)};
  ByteWriter writer;
  writer(words, std::optional<int>(7));
  for (std::size_t size = 0; size <= writer.bytes().size(); ++size) {
    ByteReader reader(std::string_view(writer.bytes()).substr(0, size));
    std::vector<std::string> read_words;
    std::optional<int> number;
    reader(read_words, number);
    ASSERT_EQ(reader.ok(), size == writer.bytes().size());
    if (reader.ok()) {
      EXPECT_EQ(read_words, words);
      EXPECT_EQ(number, 7);
    }
  }
}

TEST(ShellWords, OnlyWhatAShellWouldActOnIsQuoted) {
  EXPECT_EQ(shell_line({"python", "--rate=0.1", "+model=a/b", "a b", "", "=x", "$HOME", "it's!"}),
            R"(python --rate=0.1 +model=a/b 'a b' '' '=x' '$HOME' 'it'\''s'\!'')");
  EXPECT_EQ(shell_line({"A=b", "A=b"}), "'A=b' A=b");
}

}  // namespace
}  // namespace gpuwhy
