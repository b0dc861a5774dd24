// The sampler's own deadlines, against a back end that does only what each test says.
#include "sampler/sampler.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>

#include "support/temp_folder.hpp"

namespace gpuwhy {
namespace {

// Tells of its process: its standard output as the name, its open descriptors as the power, and its session
// as the minor number.
class CountingCard final : public CardReader {
 public:
  explicit CountingCard(int index) : gpu_{.index = index} {}
  bool attached() const override { return true; }
  Gpu identity() override { return gpu_; }
  Gpu read_levels() override {
    Gpu gpu = gpu_;
    gpu.name = read_link("/proc/self/fd/1").value_or("");
    gpu.metrics.set(GpuMetric::power_watts, static_cast<double>(list_folder("/proc/self/fd")->size()));
    gpu.minor_number = getsid(0);
    return gpu;
  }
  std::int64_t rates_ready_ns() const override { return 0; }
  void read_rates(Gpu& /*gpu*/) override {}

 private:
  Gpu gpu_;
};

class OneCard final : public Backend {
 public:
  Status survey() override { return Ok{}; }
  int card_count() const override { return 1; }
  Host versions() const override { return {}; }
  std::unique_ptr<CardReader> open(int index, const ReadPlan& /*plan*/, const Clock& /*clock*/) override {
    return std::make_unique<CountingCard>(index);
  }
  Simulation* simulation() override { return nullptr; }
};

using Started = Result<std::unique_ptr<Backend>>;

Started one_card() { return std::unique_ptr<Backend>(std::make_unique<OneCard>()); }
Started never_starts() {
  for (;;) pause();
}
Started crashes() { std::abort(); }

Frame next_frame(Sampler& sampler) { return **sampler.sample(); }

TEST(Sampler, TheDriversProcessSharesNothingWithTheUser) {
  const Descriptor users_file(fcntl(STDERR_FILENO, F_DUPFD, 100));  // Clear of the channel's number.
  Sampler sampler({.start_backend = one_card, .host = false});
  const Gpu gpu = next_frame(sampler).gpus.at(0);
  EXPECT_EQ(gpu.name, "/dev/null");
  // Three streams, the channel and the listing itself.
  EXPECT_EQ(*gpu.metrics[GpuMetric::power_watts], 5);
  EXPECT_NE(gpu.minor_number, static_cast<std::uint32_t>(getsid(0)));
}

TEST(Sampler, ADriverThatNeverStartsIsGivenUp) {
  const auto frame = *Sampler({.start_backend = never_starts, .start_deadline_ns = 50 * kNsPerMs}).sample();
  ASSERT_FALSE(frame);
  EXPECT_TRUE(frame.error().message.starts_with("the NVIDIA driver did not start within 50 ms"));
}

TEST(Sampler, ADriverThatCrashesAtItsStartIsAnError) {
  const auto frame = *Sampler({.start_backend = crashes}).sample();
  ASSERT_FALSE(frame);
  EXPECT_NE(frame.error().message.find("crashed"), std::string::npos);
}

TEST(Sampler, OtherBackEndsCardsFollowTheFirstOnes) {
  SamplerOptions options{.start_backend = one_card, .other_backends = {{"other", one_card}}, .host = false};
  Sampler both(options);
  const Frame frame = next_frame(both);
  ASSERT_EQ(frame.gpus.size(), 2U);
  EXPECT_EQ(frame.gpus[1].index, 1);
  EXPECT_NE(frame.gpus[0].minor_number, frame.gpus[1].minor_number);  // Each has a process of its own.

  options.gpus = *GpuSelection::parse("1");
  Sampler second(options);
  const Frame chosen = next_frame(second);
  ASSERT_EQ(chosen.gpus.size(), 1U);
  EXPECT_EQ(chosen.gpus[0].index, 1);
  EXPECT_EQ(chosen.gpus[0].state, GpuState::ok);
}

TEST(Sampler, ABackEndThatFailsHangsOrCrashesHidesNoOthersCards) {
  const BackendFactory troubles[] = {[]() -> Started { return Error{"broken"}; }, never_starts, crashes};
  for (const BackendFactory& trouble : troubles) {
    for (const bool first : {true, false}) {
      Sampler sampler({.start_backend = first ? trouble : one_card,
                       .other_backends = {{"other", first ? one_card : trouble}},
                       .missing_cards = [](const Error&) { return 2; },
                       .host = false,
                       .start_deadline_ns = kNsPerSecond});
      for (int round = 0; round < 2; ++round) {
        const Frame frame = next_frame(sampler);
        ASSERT_EQ(frame.gpus.size(), 1U);
        EXPECT_EQ(frame.gpus[0].state, GpuState::ok);
        EXPECT_EQ(frame.gpus[0].index, first ? 2 : 0);
        EXPECT_EQ(frame.host.driver_errors.size(), 1U);
        EXPECT_FALSE(sampler.failure());
      }
    }
  }
}

TEST(Sampler, AFailedBackEndIsTriedAgainBesideOneThatWorks) {
  const TempFolder folder;
  Sampler sampler(
      {.start_backend = [&] { return path_exists(folder.path("up")) ? one_card() : Error{"down"}; },
       .other_backends = {{"other", one_card}},
       .host = false});
  EXPECT_EQ(next_frame(sampler).host.driver_errors, std::vector<std::string>{"down"});
  folder.write("up", "");
  Frame frame;
  for (int round = 0; round < 1200 && frame.gpus.size() < 2; ++round) {
    usleep(50'000);
    frame = next_frame(sampler);
  }
  EXPECT_EQ(frame.gpus.size(), 2U);
  EXPECT_TRUE(frame.host.driver_errors.empty());
}

}  // namespace
}  // namespace gpuwhy
