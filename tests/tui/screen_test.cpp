#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "base/safe_text.hpp"
#include "tui/graph.hpp"
#include "tui/node.hpp"
#include "tui/process_rows.hpp"
#include "tui/session.hpp"

namespace gpuwhy::tui {
namespace {

constexpr std::string_view kHostile = "\xF8\"a\n\x1b[2J\xE2\x80\xAE\xE2\x80\xAC 漢字 e\xCC\x81 🙂\x07%s{}";

testing::AssertionResult shows(Session& session, std::string_view text, int width = 100) {
  const Canvas& canvas = session.draw(width, 24, true);
  std::string screen;
  for (int y = 0; y < canvas.height(); ++y) screen += canvas.line(y) + "\n";
  return testing::AssertionResult(screen.find(text) != std::string::npos) << "looked for " << text << " in\n"
                                                                          << screen;
}

void type(Session& session, std::u32string_view keys) {
  for (const char32_t code : keys) session.press({code});
}

void click_on(Session& session, std::string_view text) {
  const Canvas& canvas = session.draw(100, 24, true);
  for (int y = 0; y < canvas.height(); ++y) {
    const std::string line = canvas.line(y);
    if (const std::size_t at = line.find(text); at != std::string::npos) {
      session.press({key::kClick, display_width(line.substr(0, at)), y});
      return;
    }
  }
  FAIL() << text << " is not on the screen";
}

Frame hostile_frame(std::int64_t second, int cards, bool mig) {
  Frame frame = frame_at(second, cards);
  frame.host.name = frame.host.driver_version = kHostile;
  for (Gpu& gpu : frame.gpus) {
    Process& process = gpu.processes[0];
    gpu.name = gpu.uuid = process.user = process.command = process.owner.unit = kHostile;
    for (int i = 0; i < 5; ++i) process.command += process.command;
  }
  if (cards > 2)
    mark_unreadable(frame.gpus[2], GpuState::unresponsive, std::string(kHostile), GpuMetricSet::all());
  if (mig) frame.gpus[0].instances.push_back({.name = std::string(kHostile)});
  return frame;
}

void expect_sound(Session& session, int width, int height, bool unicode) {
  const Canvas& canvas = session.draw(width, height, unicode);
  for (int y = 0; y < height; ++y) {
    const std::string line = canvas.line(y);
    const bool plain = unicode ? printable(line) == line : static_cast<int>(line.size()) == width;
    ASSERT_TRUE(plain && display_width(line) == width) << width << "x" << height << ": " << line;
  }
}

TEST(Screen, EverySizeHoldsHostileTextInWholePrintableLines) {
  HeldFeed feed;
  for (int second = 0; second < 5; ++second) feed.add(hostile_frame(second, 8, false));
  Session session(feed, {});
  for (int width = 1; width <= 90; ++width) {
    for (int height = 1; height <= 30; ++height) expect_sound(session, width, height, true);
  }
  expect_sound(session, 184, 39, true);
}

TEST(Screen, AnotherVendorsCardShowsItsEnginesWhereNvidiasShowsCountersAndLinks) {
  for (const bool intel : {true, false}) {
    SCOPED_TRACE(intel ? "intel" : "nvidia");
    HeldFeed feed;
    Frame frame = frame_at(0, 1);
    if (intel) {
      frame.gpus[0].vendor = "intel";
      frame.gpus[0].metrics.set(GpuMetric::graphics_engine_ratio, 0.13);
      frame.gpus[0].metrics.set(GpuMetric::video_engine_ratio, 0.72);
    }
    feed.add(frame);
    Session session(feed, {});
    const auto expect_text = [&](std::string_view text, bool expected) {
      const testing::AssertionResult found = shows(session, text);
      EXPECT_EQ(static_cast<bool>(found), expected) << found.message();
    };
    expect_text("Video         72%", intel);
    expect_text("NVLink", !intel);
    type(session, U"e");
    expect_text("3D 13%", intel);
    expect_text("over SM", !intel);
  }
}

TEST(Screen, TheClocksGraphMarksWhatHeldItDown) {
  HeldFeed feed;
  for (int second = 0; second < 20; ++second) {
    Frame frame = frame_at(second, 1);
    frame.gpus[0].metrics.set(GpuMetric::clock_event_power_cap, second < 12 ? 1.0 : 0.0);
    frame.gpus[0].metrics.set(GpuMetric::clock_event_sw_thermal, second >= 8 && second < 12 ? 1.0 : 0.0);
    feed.add(frame);
  }
  Session session(feed, {});
  type(session, U"e");
  session.draw(200, 24, true);
  session.press({key::kPageDown});
  EXPECT_TRUE(shows(session, "ppppHH     │", 200));
  EXPECT_TRUE(shows(session, "H heat · p power cap", 200));
}

TEST(Screen, ACardThatHungDaysAgoGivesTheDate) {
  HeldFeed feed;
  Frame frame = frame_at(0, 1);
  mark_unreadable(frame.gpus[0], GpuState::unresponsive, "no answer", GpuMetricSet::all());
  frame.gpus[0].state_since_ns = at_second(std::int64_t{-10} * 86400);
  feed.add(frame);
  Session session(feed, {});
  EXPECT_TRUE(shows(session, "unresponsive since 2026-01-2"));
}

TEST(Screen, AnyKeysAtAnySizeLeaveItSound) {
  const std::u32string keys = std::u32string(U"e?hnpsSrgtvo/jk 19-+[]漢\t\n\n\x1b\x1b\x7f") + key::kUp +
                              key::kDown + key::kDown + key::kLeft + key::kRight + key::kPageUp +
                              key::kPageDown + key::kHome + key::kEnd + key::kBackTab + key::kClick +
                              key::kClick;
  std::mt19937 random(7);
  const auto below = [&](std::size_t bound) { return static_cast<int>(random() % bound); };
  for (const int cards : {0, 1, 3, 8, 64}) {
    HeldFeed feed(cards == 3 ? Origin::file : Origin::remote, cards == 8 ? 3 : 1);
    feed.nodes.back().trouble = kHostile;
    Session session(feed, {});
    for (int i = 0; i < 500; ++i) {
      if (i % 10 == 9) feed.add(hostile_frame(i, i % 70 == 69 ? cards / 2 : cards, cards == 64));
      session.press({keys[static_cast<std::size_t>(below(keys.size()))], below(100), below(40)});
      const bool tiny = below(3) == 0;
      const int width = 1 + below(tiny ? 12 : 220);
      const int height = 1 + below(tiny ? 12 : 70);
      expect_sound(session, width, height, below(4) != 0);
    }
  }
}

TEST(Screen, EightCardsAndTheirProcessesFitTheSmallestUsualTerminal) {
  HeldFeed feed;
  feed.add(frame_at(0));
  Session session(feed, {});
  for (int card = 0; card < 8; ++card) {
    EXPECT_TRUE(shows(session, " " + std::to_string(card) + "   H100 compute-bound", 80));
    EXPECT_TRUE(shows(session, std::to_string(100 + card) + (card % 2 == 0 ? " ml" : " vision"), 80));
  }
}

TEST(Screen, AProcessOutsideOurNamespaceKeepsItsRowAndMemory) {
  Frame frame = frame_at(0, 1);
  frame.gpus[0].processes[0] = process_of(56752, "", "", 3 * kGiB);
  frame.gpus[0].processes[0].visibility = Visibility::outside_namespace;
  HeldFeed feed;
  feed.add(frame);
  Session session(feed, {});
  EXPECT_TRUE(shows(session, describe(Visibility::outside_namespace), 140));
  EXPECT_TRUE(shows(session, format_bytes(3 * kGiB), 140));
  session.press({key::kDown});
  type(session, U"k");
  EXPECT_EQ(session.state().prompt, Prompt::none);
  EXPECT_TRUE(session.state().message_is_error);
}

TEST(Screen, SignalsAreRefusedOutsideTheLiveLocalView) {
  for (const Origin origin : {Origin::demo, Origin::file, Origin::remote, Origin::local}) {
    HeldFeed feed(origin);
    feed.add(frame_at(0));
    Session session(feed, {});
    session.press({key::kDown});
    if (origin == Origin::local) {
      EXPECT_TRUE(shows(session, "k signal", 200));
      type(session, U" ");  // Pauses.
    }
    type(session, U"k");
    EXPECT_EQ(session.state().prompt, Prompt::none);
    EXPECT_TRUE(shows(session, "No signals"));
    type(session, U"z");
    EXPECT_FALSE(shows(session, "k signal", 200));
  }
}

TEST(Graph, ZeroIsALineAndAnAbsentValueIsNothing) {
  Canvas canvas;
  for (const bool unicode : {true, false}) {
    canvas.reset(4, 1, unicode);
    draw_graph(Area(canvas), {0, 0, NAN, NAN, 1, NAN, 5, 1}, Tone::info, 1);
    EXPECT_EQ(canvas.line(0), unicode ? "⣀ ⡇⣿" : "_ ##");
  }
  canvas.reset(4, 1, true);
  draw_bar(Area(canvas), Absence::unsupported, Tone::info);
  EXPECT_EQ(canvas.line(0), "    ");
}

std::string outline(const Frame& frame, const State& state) {
  std::string text;
  for (const ProcessRow& row : process_rows(frame, state)) {
    text.append(static_cast<std::size_t>(row.depth), '>');
    text += row.process != nullptr ? std::to_string(row.process->pid) + " "
                                   : "[" + row.heading + ": " + row.extent + "] ";
  }
  return text;
}

TEST(Processes, SortFilterGroupAndTree) {
  Frame frame = frame_at(0, 4);
  frame.gpus[1].processes[0].metrics.set(ProcessMetric::memory_bytes, Absence::unsupported);
  EXPECT_EQ(outline(frame, {{.sort = SortKey::memory}}), "103 102 100 101 ");
  EXPECT_EQ(outline(frame, {{.sort = SortKey::memory, .reverse = true}}), "100 102 103 101 ");
  EXPECT_EQ(outline(frame, {.filter = "TRAIN visi"}), "101 103 ");
  EXPECT_EQ(outline(frame, {{.grouping = Grouping::user}}),
            "[ml: 2 processes on 2 cards] >100 >102 [vision: 2 processes on 2 cards] >101 >103 ");

  for (const int card : {0, 3}) frame.gpus[card].processes[0].owner.slurm_job = "42";
  EXPECT_EQ(outline(frame, {.preferences = {.grouping = Grouping::job}, .filter = "slurm"}),
            "[slurm:42: 2 processes on 2 cards] >100 >103 ");

  for (const auto& [card, parent] : {std::pair{0, 50U}, {1, 103U}, {2, 1U}, {3, 50U}})
    frame.gpus[card].processes[0].parent_pid = parent;
  const State tree{{.grouping = Grouping::tree}};
  EXPECT_EQ(outline(frame, tree), "[PID 50: 2 processes on 2 cards] >100 >103 >>101 102 ");
  frame.gpus[3].processes[0].parent_pid = 101;
  EXPECT_EQ(outline(frame, tree), "100 102 101 >103 ");
}

TEST(Processes, TheSelectionFollowsItsProcessAndNotItsRow) {
  HeldFeed feed;
  feed.add(frame_at(0));
  Session session(feed, {});
  session.press({key::kDown});
  type(session, U"s\n");
  EXPECT_TRUE(shows(session, "PID 100"));
  Frame later = frame_at(1);
  later.gpus[0].processes.clear();
  feed.add(later);
  EXPECT_TRUE(shows(session, "It is not on GPU 0 at this time."));
}

TEST(Mouse, SelectsOpensAndSorts) {
  HeldFeed feed;
  feed.add(frame_at(0));
  Session session(feed, {});
  click_on(session, "GPU MEM");
  EXPECT_EQ(session.state().preferences.sort, SortKey::memory);
  click_on(session, "105 vision");
  EXPECT_EQ(session.state().card, 5);
  click_on(session, "105 vision");
  EXPECT_TRUE(shows(session, "PID 105"));
  click_on(session, "Esc back");
  EXPECT_EQ(session.state().view, View::main);
}

TEST(TimeTravel, PausesStepsAndJumps) {
  HeldFeed feed;
  for (int second = 0; second < 60; ++second) feed.add(frame_at(second));
  Session session(feed, {});
  type(session, U" ");
  feed.add(frame_at(60));
  EXPECT_TRUE(shows(session, "159W"));
  session.press({key::kLeft});
  EXPECT_TRUE(shows(session, "158W"));
  type(session, U"j-20s\n");
  EXPECT_TRUE(shows(session, "138W"));
  type(session, U"j2026-01-31 12:00:07Z\n");
  EXPECT_TRUE(shows(session, "107W"));
  type(session, U"j-1h\n");
  EXPECT_TRUE(shows(session, "Readings run from"));
  EXPECT_EQ(session.state().cursor_ns, at_second(0));
  type(session, U"jsoon\n");
  EXPECT_TRUE(session.state().message_is_error);
  session.press({key::kEnd});
  EXPECT_TRUE(shows(session, "160W"));
}

}  // namespace
}  // namespace gpuwhy::tui
