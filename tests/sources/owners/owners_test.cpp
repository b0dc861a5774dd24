#include <fcntl.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "sources/host/fake_system.hpp"
#include "sources/owners/cgroup.hpp"
#include "sources/owners/owner_reader.hpp"
#include "sources/owners/progress_record.hpp"

namespace gpuwhy {

void PrintTo(const Owner& owner, std::ostream* out) {
  const auto print = [&](const auto&... texts) { ((*out << '[' << texts << ']'), ...); };
  Owner copy = owner;
  fields(print, copy);
}

namespace {

constexpr const char* kId = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";
constexpr const char* kOtherId = "ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff";
constexpr const char* kUid = "1f2e3d4c-aaaa-bbbb-cccc-0123456789ab";
constexpr const char* kSluidTask = "/system.slice/slurmstepd.scope/s5K1KKYAYG5D00/step_0/user/task_0";

// Fills in <id>, <other>, <uid> and <u_id>, which has underscores.
std::string expand(std::string text) {
  for (const auto& [name, value] : {std::pair<std::string, std::string>("<id>", kId),
                                    {"<other>", kOtherId},
                                    {"<uid>", kUid},
                                    {"<u_id>", "1f2e3d4c_aaaa_bbbb_cccc_0123456789ab"}}) {
    for (std::size_t at = 0; (at = text.find(name)) != std::string::npos;)
      text.replace(at, name.size(), value);
  }
  return text;
}

void expect_in_each_version(const std::string& path, const Owner& expected) {
  for (const char* form : {"0::{0}\n", "4:cpu,cpuacct:{0}\n2:rdma:/\n1:name=systemd:{0}\n",
                           "5:memory:/system.slice\n1:name=systemd:{0}\n0::{0}"}) {
    const std::string text = expand(strf(fmt::runtime(form), path));
    EXPECT_EQ(parse_cgroup(text).owner, expected) << text;
  }
}

TEST(Cgroup, Containers) {
  const std::pair<const char*, const char*> cases[] = {
      {"/system.slice/docker-<id>.scope", "docker"},
      {"/docker/<id>", "docker"},
      {"/docker/<id>/docker/<other>", "docker"},
      {"/docker/<id>/system.slice/inner.service", "docker"},
      {"/../docker-<id>.scope", "docker"},
      {"/../<id>", ""},
      {"/machine.slice/libpod-<id>.scope/container", "podman"},
      {"/libpod_parent/libpod-<id>", "podman"},
      {"/machine.slice/machine-libpod_pod_<other>.slice/libpod-<id>.scope", "podman"},
      {"/system.slice/quadlet.service/libpod-payload-<id>", "podman"},
      {"/user.slice/user-1000.slice/user@1000.service/user.slice/libpod-<id>.scope", "podman"},
      {"/default/<id>", "containerd"},
      {"/system.slice/nerdctl-<id>.scope", "containerd"}};
  for (const auto& [path, runtime] : cases) expect_in_each_version(path, {runtime, kId});
}

TEST(Cgroup, Pods) {
  const std::pair<const char*, const char*> cases[] = {
      {"/kubepods/burstable/pod<uid>/<id>", ""},
      {"/kubepods/pod<uid>/crio-<id>", "cri-o"},
      {"/../../pod<uid>/<id>", ""},
      {"/kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod<u_id>.slice/crio-<id>.scope",
       "cri-o"},
      {"/kubepods.slice/kubepods-pod<u_id>.slice/cri-containerd-<id>.scope", "containerd"},
      {"/kubepods.slice/kubepods-pod<u_id>.slice/docker-<id>.scope", "docker"},
      {"/system.slice/containerd.service/kubepods-burstable-pod<u_id>.slice:cri-containerd:<id>",
       "containerd"},
      {"/docker/<other>/kubelet.slice/kubelet-kubepods-pod<u_id>.slice/cri-containerd-<id>.scope",
       "containerd"}};
  for (const auto& [path, runtime] : cases)
    expect_in_each_version(path, {.container_runtime = runtime, .container_id = kId, .pod_uid = kUid});
  const std::string hash(32, 'a');
  expect_in_each_version("/kubepods/pod" + hash, {.pod_uid = hash});
}

TEST(Cgroup, SlurmJobs) {
  const std::array<const char*, 3> cases[] = {
      {"/slurm/uid_1000/job_42/step_0/task_1", "42", "0"},
      {"/slurm_node1/uid_1000/job_42/step_batch", "42", "batch"},
      {"/slurm/uid_1000/job_42", "42", ""},
      {"/system.slice/slurmstepd.scope/job_42/step_extern/user/task_special", "42", "extern"},
      {"/system.slice/node1_slurmstepd.scope/job_42/step_3/user/task_0", "42", "3"},
      {"/../../../job_42/step_3/user/task_0", "42", "3"},
      {kSluidTask, "s5K1KKYAYG5D00", "0"}};
  for (const auto& [path, job, step] : cases)
    expect_in_each_version(path, {.slurm_job = job, .slurm_step = step});
  const auto v1 =
      parse_cgroup("3:freezer:/slurm/uid_7/job_9/step_1\n1:name=systemd:/system.slice/slurmd.service\n");
  EXPECT_EQ(v1.owner, (Owner{.slurm_job = "9", .slurm_step = "1"}));
}

TEST(Cgroup, UnitsAndTheirLabels) {
  const std::array<const char*, 3> cases[] = {
      {"/system.slice/ollama.service", "ollama.service", "ollama.service"},
      {"/system.slice/a:b.service/job_5/step_0", "a:b.service", "a:b.service"},
      {"/system.slice/system-llm.slice/llm@big\\x2done.service", "llm@big-one.service",
       "llm@big-one.service"},
      {"/user.slice/user-7.slice/user@7.service/app.slice/lab.service", "lab.service", "lab.service"},
      {"/user.slice/user-7.slice/user@7.service/app.slice/vte-spawn-1.scope", "vte-spawn-1.scope", ""},
      {"/user.slice/user-7.slice/session-3.scope", "session-3.scope", ""}};
  for (const auto& [path, unit, label] : cases) {
    expect_in_each_version(path, {.unit = unit});
    EXPECT_EQ(label_of({.unit = unit}), label);
    EXPECT_EQ(group_key_of({.unit = unit}).empty(), *label == '\0');
  }
  EXPECT_EQ(parse_cgroup(expand("0::/machine.slice/libpod-conmon-<id>.scope")).owner.container_id, "");
}

TEST(Cgroup, SaysWhyThereIsNoOwner) {
  EXPECT_NE(parse_cgroup("0::/\n").owner.why_unknown.find("cgroup namespace"), std::string::npos);
  EXPECT_NE(parse_cgroup("0::/batch/7\n").owner.why_unknown.find("names no"), std::string::npos);
}

RC_GTEST_PROP(Cgroup, AnyTextGivesAnOwnerOrAReason, ()) {
  const auto pieces = *rc::gen::container<std::vector<std::string>>(
      rc::gen::element<std::string>("0::", "/", "/", ":", "\n", "..", "pod", "-", kId, kUid, ".scope",
                                    ".slice", "user-", "slurm", "job_", "7", "step_", "\xff"));
  std::string text;
  for (const std::string& piece : pieces) text += piece;
  const Owner owner = parse_cgroup(text).owner;
  RC_ASSERT(owner.why_unknown.empty() == (!group_key_of(owner).empty() || !owner.unit.empty()));
}

class Owners : public FakeSystem {
 protected:
  Owner owner_of(std::uint32_t pid, std::uint64_t start_ticks = 1) {
    std::array processes{Process{.pid = pid, .visibility = Visibility::visible, .start_ticks = start_ticks}};
    reader.describe(processes);
    return processes[0].owner;
  }
  Owner owner_in(const std::string& path) {
    ++last_pid;
    put(strf("proc/{}/cgroup", last_pid), "0::" + path + "\n");
    return owner_of(last_pid);
  }
  void put(const std::string& name, const std::string& text) { folder.write(expand(name), expand(text)); }

  OwnerReader reader{roots(), folder.path("root")};
  std::uint32_t last_pid = 100;
};

TEST_F(Owners, DockerNamesComeFromTheTopOfItsConfig) {
  put("root/var/lib/docker/containers/<id>/config.v2.json",
      R"({"Config":{"Labels":{"Name":"/label"}},"Name":"/vllm","MountPoints":{"/m":{"Name":"volume"}}})");
  EXPECT_EQ(label_of(owner_in("/docker/<id>")), "docker:vllm");
  EXPECT_EQ(owner_in("/../<id>"), (Owner{"docker", kId, "vllm"}));
}

TEST_F(Owners, DockerMayKeepItsDataElsewhere) {
  put("root/etc/docker/daemon.json", R"({"data-root": "/raid/docker"})");
  put("root/raid/docker/containers/<id>/config.v2.json", R"({"Name":"/moved"})");
  EXPECT_EQ(owner_in("/docker/<id>").container_name, "moved");
}

TEST_F(Owners, PodmanNamesOfTheSystemAndOfAUser) {
  put("root/var/lib/containers/storage/overlay-containers/containers.json",
      R"([7,{"id":"<other>","names":["system"]}])");
  put("root/etc/passwd", "ml:x:4321:4321::/home/ml:/bin/sh\n");
  put("root/home/ml/.local/share/containers/storage/overlay-containers/volatile-containers.json",
      R"([{"id":"<id>","names":["rootless"]}])");
  EXPECT_EQ(label_of(owner_in("/machine.slice/libpod-<other>.scope")), "podman:system");
  EXPECT_EQ(label_of(owner_in("/user.slice/user-4321.slice/libpod-<id>.scope")), "podman:rootless");
}

TEST_F(Owners, PodsAreNamedByTheKubeletsLogs) {
  EXPECT_NE(owner_in("/kubepods/pod<uid>").why_unknown.find("/var/log/pods"), std::string::npos);
  put("root/var/log/pods/ml_trainer-0_<uid>/main/0.log", "");
  put("root/var/log/containers/trainer-0_ml_side-car-<id>.log", "");
  const Owner first = owner_in("/kubepods/pod<uid>/crio-<id>");
  EXPECT_EQ(first, (Owner{"cri-o", kId, "side-car", kUid, "trainer-0", "ml"}));
  const Owner second = owner_in("/kubepods/pod<uid>/crio-<other>");
  EXPECT_EQ(label_of(second), "pod:ml/trainer-0");
  EXPECT_EQ(group_key_of(first), group_key_of(second));
}

TEST_F(Owners, WithoutANameTheIdStandsAndTheReasonIsGiven) {
  const std::string config = expand("root/var/lib/docker/containers/<id>/config.v2.json");
  put(config, R"({"Name":"/cut)");
  const Owner broken = owner_in("/docker/<id>");
  EXPECT_EQ(label_of(broken), "docker:0123456789ab");
  EXPECT_NE(broken.why_unknown.find("GPUWHY_ROOTFS"), std::string::npos);

  put("proc/8/cgroup", "0::/docker-<id>.scope\n");
  const Owner denied = while_denied("root/var/lib/docker", [&] { return owner_of(8); });
  EXPECT_NE(denied.why_unknown.find("needs root"), std::string::npos) << denied.why_unknown;

  folder.remove(config);
  ASSERT_EQ(mkfifo(folder.path(config).c_str(), 0644), 0);
  EXPECT_EQ(owner_in("/docker/<id>").container_name, "");
  EXPECT_NE(owner_of(7).why_unknown.find("cannot be read"), std::string::npos);
}

TEST_F(Owners, ASluidBecomesTheJobsNumber) {
  const Owner alone = owner_in(std::string(kSluidTask) + "0");
  EXPECT_EQ(alone.slurm_job, "s5K1KKYAYG5D00");
  EXPECT_NE(alone.why_unknown, "");
  put("sys/fs/cgroup/system.slice/slurmstepd.scope/s5K1KKYAYG5D00/step_0/slurm/cgroup.procs", "50\n51\n");
  put("proc/50/cmdline", "sleep");
  put("proc/51/cmdline", "slurmstepd: [8812.0]");
  EXPECT_EQ(owner_in(kSluidTask), (Owner{.slurm_job = "8812", .slurm_step = "0"}));
}

TEST_F(Owners, AProcessIsReadOnceAndAReusedPidAgain) {
  EXPECT_EQ(owner_in("/first.service").unit, "first.service");
  put(strf("proc/{}/cgroup", last_pid), "0::/second.service\n");
  EXPECT_EQ(owner_of(last_pid).unit, "first.service");
  EXPECT_EQ(owner_of(last_pid, 2).unit, "second.service");
}

TEST_F(Owners, AContainerIsNamedOnce) {
  put("root/var/lib/docker/containers/<id>/config.v2.json", R"({"Name":"/once"})");
  owner_in("/docker/<id>");
  folder.remove("root");
  EXPECT_EQ(owner_in("/docker/<id>").container_name, "once");
}

TEST_F(Owners, ANamesakesOwnerIsNeverBorrowed) {
  put("proc/9/cgroup", "0::/stranger.service\n");
  std::array processes{Process{.pid = 9, .visibility = Visibility::outside_namespace, .start_ticks = 1}};
  reader.describe(processes);
  EXPECT_EQ(processes[0].owner, Owner{});
}

// Jobs keep the library that they were built with, so the name and the number are promises.
TEST(ProgressRecords, AreFoundFromDescriptor512On) {
  const auto pid = static_cast<std::uint32_t>(getpid());
  const Descriptor made(memfd_create("gpuwhy-progress", 0));
  EXPECT_FALSE(open_progress_record("/proc", pid));
  {
    const Descriptor placed(fcntl(made.get(), F_DUPFD, 512));
    ASSERT_EQ(placed.get(), 512);
    EXPECT_TRUE(open_progress_record("/proc", pid));
  }
  std::vector<Descriptor> crowd;
  while (crowd.empty() || crowd.back().get() < 800) {
    ASSERT_TRUE(crowd.emplace_back(open("/dev/null", O_RDONLY)));
  }
  ProgressPublisher publisher;
  publisher.publish("tokens", 42, 1);
  crowd.erase(crowd.begin(), crowd.begin() + 600);
  EXPECT_EQ(read_progress_record(open_progress_record("/proc", pid), 0).value_or(ProgressRecord()).per_second,
            42);
}

TEST(ProgressRecords, AreFoundUnderAnyLimitOnDescriptors) {
  const auto pid = static_cast<std::uint32_t>(getpid());
  rlimit before{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &before), 0);
  for (const auto& [limit, place] : {std::pair<rlim_t, int>{64, 32}, {256, 128}, {512, 256}, {513, 512}}) {
    const rlimit lowered{limit, before.rlim_max};
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &lowered), 0);
    const ProgressPublisher publisher;
    EXPECT_EQ(read_link("/proc/self/fd/" + std::to_string(place)), "/memfd:gpuwhy-progress (deleted)");
    EXPECT_TRUE(open_progress_record("/proc", pid)) << limit;
    EXPECT_TRUE(open_progress_record("/proc/.", pid)) << limit;  // As a host's /proc, mounted elsewhere.
  }
  setrlimit(RLIMIT_NOFILE, &before);
}

}  // namespace
}  // namespace gpuwhy
