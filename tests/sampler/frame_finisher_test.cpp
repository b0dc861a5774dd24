#include "sampler/frame_finisher.hpp"

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <pwd.h>

#include "base/units.hpp"

namespace gpuwhy::frame_finisher_test {
namespace {

constexpr std::uint32_t kUid = 3'999'999'123;
constexpr std::uint32_t kLeaverUid = kUid + 1;
char directory_name[16];  // Empty while the directory is down.
bool leaver_is_listed = true;

TEST(FrameFinisherTest, LooksUsersUpAgainOnTheHour) {
  FrameFinisher finisher(SamplerOptions{});
  const auto name_at = [&](std::int64_t minutes, std::string_view in_directory) {
    directory_name[in_directory.copy(directory_name, in_directory.size())] = '\0';
    Frame frame{
        .time_ns = minutes * 60 * kNsPerSecond, .interval_ns = kNsPerSecond, .host = {.name = "node"}};
    frame.gpus.emplace_back().processes = {{.pid = 1, .uid = kUid}, {.pid = 2, .uid = kLeaverUid}};
    finisher.finish(frame);
    EXPECT_EQ(frame.gpus[0].processes[1].user, "bo");
    return frame.gpus[0].processes[0].user;
  };
  EXPECT_EQ(name_at(1, ""), "3999999123");
  leaver_is_listed = false;
  EXPECT_EQ(name_at(60, "ann"), "ann");
  EXPECT_EQ(name_at(61, "anna"), "ann");
  EXPECT_EQ(name_at(120, ""), "ann");
  EXPECT_EQ(name_at(180, "anna"), "anna");
}

}  // namespace
}  // namespace gpuwhy::frame_finisher_test

// The C library's, but for two users.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int getpwuid_r(uid_t uid, passwd* entry, char* buffer, size_t size, passwd** found) {
  using namespace gpuwhy::frame_finisher_test;
  if (uid != kUid && uid != kLeaverUid) {
    const auto real = reinterpret_cast<decltype(&getpwuid_r)>(dlsym(RTLD_NEXT, "getpwuid_r"));
    return real(uid, entry, buffer, size, found);
  }
  static char leaver_name[] = "bo";
  entry->pw_name = uid == kUid ? directory_name : leaver_name;
  *found = (uid == kUid ? directory_name[0] != '\0' : leaver_is_listed) ? entry : nullptr;
  return 0;
}
