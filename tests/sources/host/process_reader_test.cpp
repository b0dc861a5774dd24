#include "sources/host/process_reader.hpp"

#include <fcntl.h>

#include <cerrno>

#include "sources/host/fake_processes.hpp"

namespace gpuwhy {
namespace {

using enum ProcessMetric;
using namespace std::string_literals;

class ProcessReaderTest : public FakeProcesses {
 protected:
  ProcessReaderTest() {
    folder.link("proc/self/ns/pid", "pid:[4026531836]");
    folder.write("proc/uptime", "70.00 500.00\n");
    process.metrics.set(memory_bytes, kGiB);
  }
  Process describe(Visibility as_listed = Visibility::not_looked_up) {
    process.visibility = as_listed;
    reader.describe({&process, 1});
    return process;
  }
  void enter_container() { folder.link("proc/self/ns/pid", "pid:[4026532999]"); }
  void expect_unseen(const Process& seen, Visibility visibility, Absence why) {
    Process expected{.pid = 42, .visibility = visibility};
    expected.metrics.set(memory_bytes, kGiB);
    for (const auto metric : {age_seconds, cpu_cores, host_memory_bytes}) expected.metrics.set(metric, why);
    EXPECT_EQ(name_of(seen.visibility), name_of(visibility));
    EXPECT_TRUE(seen == expected);
  }

  Process process{.pid = 42};
  ProcessReader reader{roots(), clock};
};

TEST_F(ProcessReaderTest, DescribesAProcess) {
  put({.pid = 42, .parent = 9, .cpu_ticks = 100});
  folder.write("proc/42/cmdline", "python\0train.py\0--lr\0\0"s);
  describe();
  EXPECT_EQ(process.visibility, Visibility::visible);
  EXPECT_EQ(process.uid, 1001U);
  EXPECT_EQ(process.parent_pid, 9U);
  EXPECT_EQ(process.start_ticks, 1000U);
  EXPECT_EQ(process.name, "python");
  EXPECT_EQ(process.command, "python train.py --lr");
  EXPECT_EQ(process.metrics[age_seconds], 60.0);
  EXPECT_EQ(process.metrics[host_memory_bytes], 25.0 * static_cast<double>(sysconf(_SC_PAGESIZE)));
  EXPECT_EQ(process.metrics[cpu_cores], Absence::pending);
  put({.pid = 42, .cpu_ticks = 400, .reaped_ticks = 900});
  pass_seconds(2);
  EXPECT_EQ(describe().metrics[cpu_cores], 1.5);
}

TEST_F(ProcessReaderTest, KeepsHostileTextAsItCame) {
  const std::string name = "a) R 5 (\n\xf8\x1b\")";
  put({.pid = 42, .parent = 9, .name = name});
  folder.write("proc/42/cmdline", name + std::string(5000, 'x'));
  EXPECT_EQ(describe().name, name);
  EXPECT_EQ(process.parent_pid, 9U);
  EXPECT_EQ(process.command, name + std::string(4096 - name.size(), 'x'));
}

TEST_F(ProcessReaderTest, AnUnreadableOrEmptyCommandKeepsTheName) {
  put({.pid = 42});
  folder.write("proc/42/cmdline", "secret");
  while_denied("proc/42/cmdline", [&] { return describe(); });
  EXPECT_EQ(process.command, "");
  EXPECT_EQ(process.name, "python");
  folder.write("proc/42/cmdline", "");
  describe();
  EXPECT_EQ(process.command, "");
  EXPECT_EQ(process.name, "python");
}

TEST_F(ProcessReaderTest, LeavesTheCommandOfABlockedProcessForLater) {
  put({.pid = 42, .state = 'D'});
  folder.write("proc/42/cmdline", "train");
  EXPECT_EQ(describe().command, "");
  EXPECT_EQ(process.uid, 1001U);
  put({.pid = 42});
  EXPECT_EQ(describe().command, "train");
}

TEST_F(ProcessReaderTest, NoticesAnExecAtOnceAndANewTitleInTime) {
  put({.pid = 42, .name = "sh"});
  folder.write("proc/42/cmdline", "first");
  describe();
  folder.write("proc/42/cmdline", "second");
  EXPECT_EQ(describe().command, "first");
  put({.pid = 42});
  EXPECT_EQ(describe().command, "second");
  folder.write("proc/42/cmdline", "third");
  pass_seconds(10);
  EXPECT_EQ(describe().command, "third");
}

TEST_F(ProcessReaderTest, AProcessThatHasExitedKeepsOnlyWhatTheDriverSaid) {
  put({.pid = 42});
  folder.remove("proc/42/status");  // It went between two reads.
  expect_unseen(describe(), Visibility::not_found, Absence::lost);
  put({.pid = 42, .state = 'Z', .threads = 3});
  EXPECT_EQ(describe().visibility, Visibility::visible);
  put({.pid = 42, .state = 'Z'});
  expect_unseen(describe(), Visibility::not_found, Absence::lost);
  folder.write("proc/42/stat", "42 (python) S 1 7");
  expect_unseen(describe(), Visibility::not_found, Absence::lost);
  end(42);
  expect_unseen(describe(), Visibility::not_found, Absence::lost);
}

TEST_F(ProcessReaderTest, AReusedPidStartsAfresh) {
  put({.pid = 42});
  folder.write("proc/42/cmdline", "old");
  describe();
  put({.pid = 42, .cpu_ticks = 50, .start_ticks = 2000, .uid = 1002});
  folder.write("proc/42/cmdline", "new");
  pass_seconds(1);
  reader.update_cpu({&process, 1});
  EXPECT_EQ(process.metrics[cpu_cores], Absence::lost);
  EXPECT_EQ(describe().command, "new");
  EXPECT_EQ(process.uid, 1002U);
  EXPECT_EQ(process.metrics[cpu_cores], Absence::pending);
}

TEST_F(ProcessReaderTest, OneProcessOnTwoCardsHasOneRate) {
  std::vector<Process> twice{process, process};
  put({.pid = 42});
  reader.describe(twice);
  put({.pid = 42, .cpu_ticks = 25});
  pass_seconds(0.5);
  reader.update_cpu(twice);
  for (const Process& each : twice) EXPECT_EQ(each.metrics[cpu_cores], 0.5);
  pass_seconds(1);
  reader.describe(twice);
  for (const Process& each : twice) EXPECT_EQ(each.metrics[cpu_cores], 0.0);
  reader.describe({});
  pass_seconds(1);
  EXPECT_EQ(describe().metrics[cpu_cores], Absence::pending);
}

TEST_F(ProcessReaderTest, InAContainerNeverBorrowsAnotherProcess) {
  enter_container();
  expect_unseen(describe(), Visibility::outside_namespace, Absence::unsupported);
  put({.pid = 42});
  folder.link("proc/42/fd/0", "/dev/null");
  expect_unseen(describe(), Visibility::outside_namespace, Absence::unsupported);
  expect_unseen(while_denied("proc/42/fd", [&] { return describe(); }), Visibility::unverified,
                Absence::denied);
}

TEST_F(ProcessReaderTest, InAContainerAnOpenGpuDeviceProvesOneProcess) {
  enter_container();
  int start_ticks = 1000;
  for (const char* device : {"/dev/nvidiactl", "/dev/dxg"}) {
    put({.pid = 42, .start_ticks = start_ticks});
    folder.link("proc/42/fd/5", device);
    EXPECT_EQ(describe().name, "python");
    folder.remove("proc/42/fd/5");
    EXPECT_EQ(describe().name, "python");
    put({.pid = 42, .start_ticks = ++start_ticks});
    expect_unseen(describe(), Visibility::outside_namespace, Absence::unsupported);
  }
}

TEST_F(ProcessReaderTest, InAContainerAProcessThatWasFoundHereNeedsNoProof) {
  enter_container();
  put({.pid = 42});
  folder.link("proc/42/fd/5", "/dev/dri/renderD128");
  EXPECT_EQ(describe().visibility, Visibility::outside_namespace);
  EXPECT_EQ(describe(Visibility::visible).name, "python");
}

TEST_F(ProcessReaderTest, AnUnknownNamespaceIsTrustedUntilTheFilesSayOtherwise) {
  folder.remove("proc/self");
  expect_unseen(describe(), Visibility::not_found, Absence::lost);
  put({.pid = 42});
  EXPECT_EQ(describe().visibility, Visibility::visible);
  folder.make_folder("proc/42/fd");
  EXPECT_EQ(describe().visibility, Visibility::visible);
  folder.link("proc/42/fd/0", "/dev/null");
  expect_unseen(describe(), Visibility::outside_namespace, Absence::unsupported);
}

TEST_F(ProcessReaderTest, NestedPidsRevealAContainer) {
  folder.remove("proc/self");
  folder.write("proc/self/status", "Name:\tgpuwhy\nNSpid:\t5120\t7\n");
  expect_unseen(describe(), Visibility::outside_namespace, Absence::unsupported);
}

TEST(RealProcess, IsDescribedUntilItExits) {
  const TempFolder folder;
  // So that the child passes for a GPU process when the tests run in a container.
  const Descriptor device(open(folder.write("dev/nvidia0", "").c_str(), O_RDONLY | O_CLOEXEC));
  ManualClock clock;
  ProcessReader reader({"/proc", "/sys"}, clock);
  Process process;
  {
    const RealChild child([] {
      prctl(PR_SET_NAME, "a) b\nc");
      raise(SIGSTOP);
      burn_cpu_seconds(0.05);
      raise(SIGSTOP);
    });
    child.wait_for_stop();
    process.pid = child.pid();
    reader.describe({&process, 1});
    EXPECT_EQ(process.name, "a) b\nc");
    EXPECT_EQ(process.uid, getuid());
    EXPECT_EQ(process.parent_pid, static_cast<std::uint32_t>(getpid()));
    EXPECT_NE(process.command.find("test_host"), std::string::npos);
    EXPECT_TRUE(process.metrics[age_seconds].below(120));

    child.resume();
    child.wait_for_stop();
    clock.set(kNsPerSecond / 10);
    reader.update_cpu({&process, 1});
    EXPECT_NEAR(process.metrics[cpu_cores].value_or(-1), 0.7, 0.21);
  }
  reader.describe({&process, 1});
  EXPECT_EQ(process.visibility, Visibility::not_found);
}

TEST(RealProcess, ShowsANewTitleAfterItHasSleptAgain) {
  const TempFolder folder;
  const Descriptor device(open(folder.write("dev/nvidia0", "").c_str(), O_RDONLY | O_CLOEXEC));
  ManualClock clock;
  ProcessReader reader({"/proc", "/sys"}, clock);
  const RealChild child([] {
    raise(SIGSTOP);
    *program_invocation_name = '#';
    raise(SIGSTOP);
  });
  child.wait_for_stop();
  Process process{.pid = child.pid()};
  const auto command_at = [&](int second) {
    clock.set(second * kNsPerSecond);
    reader.describe({&process, 1});
    return process.command;
  };
  for (const int second : {0, 1, 11, 22})
    EXPECT_TRUE(command_at(second).starts_with(program_invocation_name));
  child.resume();
  child.wait_for_stop();
  for (const int second : {23, 24}) command_at(second);
  EXPECT_TRUE(command_at(33).starts_with('#'));
}

}  // namespace
}  // namespace gpuwhy
