// Days, months and quarters in a report's time zone.
#include "ledger/office.hpp"

namespace gpuwhy::ledger {
namespace {

TEST(Periods, DaysHaveTheirZonesLength) {
  for (const auto& [day, next, hours] :
       {std::tuple("2026-03-29", "2026-03-30", 23), std::tuple("2026-10-25", "2026-10-26", 25)}) {
    Office office(kSlotMs);
    office.now_ms = *TimeZone().parse(day, 0) - 86'400'000;
    office.see({held_by("ml")}, 3 * 96);
    EXPECT_EQ(sums_in(office.report({{"by", "day"}, {"tz", "Europe/Berlin"}}))[day], hours * 3600);
    const Sums by_hour =
        sums_in(office.report({{"by", "hour"}, {"tz", "Europe/Berlin"}, {"since", day}, {"until", next}}));
    EXPECT_EQ(by_hour.size(), static_cast<std::size_t>(hours));
    for (const auto& [hour, seconds] : by_hour) EXPECT_EQ(seconds, 3600) << hour;
  }
  Office office(kSlotMs);
  office.see({held_by("ml")}, 48);
  EXPECT_EQ(sums_in(office.report({{"by", "month"}, {"tz", "Asia/Kathmandu"}})),
            (Sums{{"2026-01", 6.25 * 3600}, {"2026-02", 5.75 * 3600}}));
}

TEST(Periods, ANightIsTheLastWholeOneAtAnyHour) {
  constexpr std::int64_t kHourMs = 3'600'000;
  for (int hour = 0; hour < 24; ++hour) {
    const std::int64_t now_ms = kNoonMs + hour * kHourMs;
    const auto request = read_request({{"since", "22:00"}, {"until", "06:00"}, {"tz", "UTC"}}, {}, now_ms);
    ASSERT_TRUE(request) << hour;
    EXPECT_EQ(request->query.until_ms, kNoonMs + (hour < 18 ? -6 : 18) * kHourMs);
    EXPECT_EQ(request->query.since_ms, *request->query.until_ms - 8 * kHourMs);
  }
}

TEST(Periods, AQuarterIsATimeAndABareYearIsRefused) {
  const TimeZone zone = *TimeZone::load("Asia/Tokyo");
  EXPECT_EQ(*zone.parse("2025-Q4", kNoonMs), *TimeZone().parse("2025-09-30 15:00", kNoonMs));
  EXPECT_EQ(*zone.parse("yesterday 01:00", kNoonMs), *zone.parse("yesterday", kNoonMs) + 3'600'000);
  EXPECT_FALSE(zone.parse("2025-Q5", kNoonMs));
  EXPECT_EQ(zone.parse("2025", kNoonMs).error().message,
            "'2025' may be a year or seconds; write 2025-01 or 2025s");
  EXPECT_EQ(*zone.parse("3600", kNoonMs), kNoonMs - 3'600'000);
}

TEST(Periods, LastMonthFollowsTheZonesCalendar) {
  const TimeZone zone = *TimeZone::load("Pacific/Auckland");  // There it is February already.
  EXPECT_EQ(*zone.parse("last-month", kNoonMs), *zone.parse("2026-01", 0));
  EXPECT_EQ(*zone.parse("this-month", kNoonMs), *zone.parse("2026-02", 0));
  EXPECT_EQ(*zone.parse("last-quarter", kNoonMs), *zone.parse("2025-10", 0));
  EXPECT_FALSE(zone.parse("last-night", kNoonMs));
}

}  // namespace
}  // namespace gpuwhy::ledger
