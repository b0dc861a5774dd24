#include <atomic>

#include "http/client.hpp"
#include "support/eventually.hpp"

namespace gpuwhy::http {
namespace {

constexpr std::string_view kAskForEvents = "GET /events HTTP/1.1\r\nHost: localhost\r\n\r\n";

Route events_route(const std::shared_ptr<EventStream>& stream) {
  return {.path = "/events", .handler = [stream](const Request&) {
            return Response{.body = format_event("", "hello"), .events = stream};
          }};
}

Route producing(const std::function<bool(const BodyWriter&)>& produce) {
  return {.path = "/big",
          .handler = [produce](const Request&) { return Response{.produce = produce}; },
          .slow = true};
}

TEST(HttpEvents, NoTextCanEndAnEventEarly) {
  EXPECT_EQ(format_event("", ""), "data: \n\n");
  EXPECT_EQ(format_event("a\nb", "1\r\n\n2\r3\n"), "event: a\ndata: 1\ndata: \ndata: 2\ndata: 3\n\n");
}

TEST(HttpEvents, ReachEachClientUpToTheLimit) {
  const auto stream = std::make_shared<EventStream>();
  const auto server = started({.limits = {.streams = 2}}, {events_route(stream)});
  EXPECT_FALSE(stream->has_clients());
  for (int round = 0; round < 2; ++round) {
    std::array clients{RawClient(*server), RawClient(*server)};
    for (RawClient& client : clients) {
      client.send(kAskForEvents);
      EXPECT_THAT(client.receive_head().head, HasSubstr("text/event-stream"));
      EXPECT_EQ(client.chunk(), "data: hello\n\n");
    }
    EXPECT_EQ(RawClient(*server).ask(kAskForEvents).status, 503);
    stream->publish("frame", "{}");
    for (RawClient& client : clients) {
      EXPECT_EQ(client.chunk(), "event: frame\ndata: {}\n\n");
      client = RawClient(*server);
    }
    EXPECT_TRUE(eventually([&] { return !stream->has_clients(); }));
  }
}

TEST(HttpEvents, AClientThatDoesNotReadIsDropped) {
  const auto stream = std::make_shared<EventStream>();
  auto server = started({.limits = {.send_ns = 1000 * kNsPerSecond}}, {events_route(stream)});
  RawClient client(*server);
  client.send(kAskForEvents);
  ASSERT_EQ(client.receive_head().status, 200);
  EXPECT_TRUE(eventually([&] {
    stream->publish("", std::string(100000, 'x'));
    return !stream->has_clients();
  }));
  EXPECT_EQ(RawClient(*server).get("/open").status, 200);
}

TEST(HttpSlowRoutes, StreamABodyAndKeepTheConnection) {
  std::string text;
  for (int i = 0; i < 200000; ++i) text += strf("{}\n", i);
  const auto server = started({}, {producing([&](const BodyWriter& write) {
                                for (std::size_t at = 0; at < text.size(); at += 999)
                                  write(text.substr(at, 999));
                                return write("");
                              })});
  RawClient client(*server);
  const Received plain = client.get("/big");
  EXPECT_TRUE(plain.whole && plain.body == text);
  EXPECT_TRUE(gunzip(client.get("/big", "Accept-Encoding: gzip\r\n").body) == text);
  EXPECT_TRUE(client.ask("GET /big HTTP/1.0\r\n\r\n").body == text);
}

TEST(HttpSlowRoutes, AFailedBodyIsNeverWhole) {
  const auto server = started({}, {producing([](const BodyWriter& write) { return !write("half"); })});
  EXPECT_FALSE(RawClient(*server).get("/big").whole);
}

TEST(HttpSlowRoutes, AStalledClientOrTheEndOfTheServerFreesTheWorker) {
  for (const bool by_deadline : {true, false}) {
    std::atomic<bool> begun = false;
    std::atomic<bool> freed = false;
    auto server = started({.limits = {.send_ns = by_deadline ? 200 * kNsPerMs : 1000 * kNsPerSecond}},
                          {producing([&](const BodyWriter& write) {
                            for (begun = true; write(std::string(100000, 'x'));) {
                            }
                            return freed = true;
                          })});
    RawClient client(*server);
    client.send("GET /big HTTP/1.1\r\nHost: localhost\r\n\r\n");
    ASSERT_TRUE(eventually([&] { return begun.load(); }));
    if (!by_deadline) server.reset();
    EXPECT_TRUE(eventually([&] { return freed.load(); }));
  }
}

TEST(HttpSlowRoutes, HoldUpNoOtherRoute) {
  std::atomic<int> running = 0;
  std::atomic<bool> released = false;
  const Handler waits = [&](const Request&) {
    ++running;
    return text_response(eventually([&] { return released.load(); }) ? 200 : 500, "");
  };
  const auto server =
      started({.limits = {.slow_requests = 2}}, {{.path = "/wait", .handler = waits, .slow = true}});
  std::array clients{RawClient(*server), RawClient(*server)};
  for (RawClient& client : clients) client.send("GET /wait HTTP/1.0\r\n\r\n");
  EXPECT_TRUE(eventually([&] { return running == 2; }));
  EXPECT_EQ(RawClient(*server).get("/wait").status, 503);
  EXPECT_EQ(RawClient(*server).get("/open").status, 200);
  released = true;
  for (RawClient& client : clients) EXPECT_EQ(client.receive().status, 200);
}

}  // namespace
}  // namespace gpuwhy::http
