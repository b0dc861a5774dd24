#include "alerts/outbox.hpp"

#include <gtest/gtest.h>

#include "base/clock.hpp"
#include "base/format.hpp"
#include "support/eventually.hpp"
#include "support/temp_folder.hpp"

namespace gpuwhy::alerts {
namespace {

using Delivered = std::vector<std::string>;

class Notices : public ::testing::Test {
 protected:
  // Starts an outbox in place of the last. Returns how many alerts it found firing.
  std::size_t restart(const std::vector<Receiver>& receivers) {
    outbox.reset();
    outbox.emplace(Outbox::Options{
        .log = [](std::string_view) {},
        .send =
            [this](const Receiver& to, std::span<const Alert> alerts, const std::atomic<bool>&) {
              const std::scoped_lock lock(mutex);
              if (to.name == "dead" && !mended) return Attempt{"refused"};
              if (alerts[0].id == "bad") return Attempt{"HTTP status 400", true};
              delivered.push_back(strf("{} {} {}", to.name, alerts[0].id, alerts[0].status()));
              return Attempt{};
            },
        .first_retry_ns = kNsPerMs,
        .refresh_ns = 5 * kNsPerMs});
    outbox->configure(receivers);
    return outbox->start(folder.path("alerts.toml")).size();
  }
  void publish(const std::string& id, bool ended = false) {
    Alert alert{.id = id, .rule = "r", .since_ns = system_clock().wall_ns()};
    if (ended) alert.ended_ns = alert.since_ns;
    outbox->publish({alert});
  }
  // Waits for that many.
  Delivered first(std::size_t count) {
    Delivered so_far;
    EXPECT_TRUE(eventually([&] {
      const std::scoped_lock lock(mutex);
      so_far = delivered;
      return so_far.size() >= count;
    }));
    so_far.resize(count);
    return so_far;
  }

  TempFolder folder;
  std::mutex mutex;
  Delivered delivered;
  std::atomic<bool> mended = false;
  std::optional<Outbox> outbox;
};

TEST_F(Notices, WaitForADeadReceiverInOrderAndAcrossARestart) {
  restart({{.name = "dead"}, {.name = "live"}});
  publish("a");
  publish("a", true);
  EXPECT_EQ(first(2), (Delivered{"live a firing", "live a resolved"}));
  EXPECT_EQ(restart({{.name = "dead"}, {.name = "live"}}), 0U);
  mended = true;
  EXPECT_EQ(first(4), (Delivered{"live a firing", "live a resolved", "dead a firing", "dead a resolved"}));
}

TEST_F(Notices, AreNotRepeatedAfterARestartExceptToANewReceiver) {
  restart({{.name = "old"}});
  publish("a");
  first(1);
  EXPECT_EQ(restart({{.name = "old"}, {.name = "new", .send_resolved = false}}), 1U);
  first(2);
  publish("a", true);
  first(3);
  outbox.reset();
  EXPECT_EQ(delivered, (Delivered{"old a firing", "new a firing", "old a resolved"}));
}

TEST_F(Notices, ThatAreRefusedOrFilteredHoldUpNoOthers) {
  restart({{.name = "all"}, {.name = "pager", .min_severity = health::Severity::critical}});
  publish("bad");
  publish("a");
  first(1);
  outbox->stop();
  EXPECT_EQ(delivered, Delivered{"all a firing"});
  EXPECT_EQ(outbox->receivers()[0].dropped, 1);
}

TEST_F(Notices, AreBoundedForADeadReceiver) {
  restart({{.name = "dead"}});
  for (std::size_t i = 0; i < Outbox::kMostQueued / 2 + 2; ++i) {
    publish("a");
    publish("a", true);
  }
  EXPECT_EQ(outbox->receivers()[0].queued, Outbox::kMostQueued);
  EXPECT_EQ(outbox->receivers()[0].dropped, 4);
}

TEST_F(Notices, AreRenewedForAlertmanager) {
  restart({{.name = "am", .type = Receiver::Type::alertmanager}});
  publish("a");
  EXPECT_EQ(first(3), Delivered(3, "am a firing"));
}

TEST(SlackNotices, CannotCallTheChannel) {
  const Alert alert{.rule = "r", .summary = "s", .users = "<!channel> & co"};
  EXPECT_NE(notice_body(Receiver::Type::slack, {&alert, 1}, 0).find("&lt;!channel&gt; &amp; co"),
            std::string::npos);
}

}  // namespace
}  // namespace gpuwhy::alerts
