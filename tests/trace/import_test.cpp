#include <gtest/gtest.h>

#include <random>

#include "base/format.hpp"
#include "support/temp_folder.hpp"
#include "trace/import/json_scanner.hpp"
#include "trace/import/load.hpp"
#include "trace/names.hpp"

namespace gpuwhy::trace {
namespace {

Result<Timeline> load_text(std::string_view text) {
  const TempFolder folder;
  return load(folder.write("trace.json", text));
}

// The scanner's first buffer ends `inside` bytes into the event.
Result<Timeline> load_across_buffers(const std::string& event, std::size_t inside) {
  return load_text("[" + std::string(kFirstJsonBufferBytes - 1 - inside, ' ') + event + "]");
}

std::string kernel_json(int start_us, std::string_view name = "k") {
  return strf(R"({{"ph":"X","cat":"kernel","name":"{}","pid":0,"tid":7,"ts":{},"dur":1.5e0,)"
              R"("args":{{"device":0,"stream":7,"grid":[1,2,3],"x":null}}}})",
              name, start_us);
}

TEST(TraceNumbers, DecimalTextBecomesNanosecondsExactly) {
  EXPECT_EQ(parse_scaled("1712195495505582.123", 3), 1712195495505582123);
  EXPECT_EQ(parse_scaled("0.0005", 3), 1);
  EXPECT_EQ(parse_scaled("0.00049", 3), 0);
  EXPECT_EQ(parse_scaled("18.111999999999998", 3), 18112);
  EXPECT_EQ(parse_scaled("-2.5", 3), -2500);
  EXPECT_EQ(parse_scaled("1.712195495505582E+15", 3), 1712195495505582000);
  EXPECT_EQ(parse_scaled("5e-2", 3), 50);
  for (const char* text : {"", "-", "abc", "1x", "1e", "NaN", "1e300", "99999999999999999999"})
    EXPECT_EQ(parse_scaled(text, 3), std::nullopt) << text;
}

TEST(TraceNames, OnlyAKernelsOwnNameMakesItACollective) {
  for (const char* name : {"ncclDevKernel_AllGather_RING_LL(ncclDevComm*)", "rccl_main_kernel",
                           "void vllm::cross_device_reduce_1stage<half, 8>(int)"})
    EXPECT_TRUE(is_collective_name(name)) << name;
  for (const char* name :
       {"void at::native::reduce_kernel<512, 1>(int)", "void softmax<Allreduce<4>>(float*)",
        "void at::native::vectorized_gather_kernel<16>(char*)", "triton_poi_fused_all_reduce_0",
        "triton_red_fused_all_gather_into_tensor_mean_3", "void softmax_small_reduce<8>(float*)"})
    EXPECT_FALSE(is_collective_name(name)) << name;
}

TEST(TraceNames, AShortenedNameBeginsWithWhatTellsKernelsApart) {
  EXPECT_EQ(shortened_name("void at::native::(anonymous namespace)::map<4, at::native::Add<c10::Half>>(int)"),
            "map<4, Add<Half>>");
  EXPECT_EQ(shortened_name("aten::add"), "aten::add");
}

TEST(TraceJson, KinetosOwnFlawsAreForgivenWhereverTheBufferEnds) {
  const std::string name = R"({"device": "cpu"}(12): """run\)";
  const std::string event = R"({"ph": "X", "cat": "kernel", "name": ")" + name +
                            R"x(", "pid": 0, "tid": 7, "ts": 1, "dur": 2, "args": {"GB/s": N/A, )x"
                            R"("Process Group Description": , "grid": [1, 2, 3], "Rank": }})";
  for (std::size_t inside = 0; inside <= event.size(); ++inside) {
    const auto timeline = load_across_buffers(event, inside);
    ASSERT_TRUE(timeline) << inside << ": " << timeline.error().message;
    ASSERT_EQ(timeline->events.size(), 1) << inside;
    EXPECT_EQ(timeline->name(timeline->events[0]), name);
    EXPECT_EQ(timeline->detail(timeline->events[0]).grid[2], 3);
    ASSERT_EQ(timeline->warnings.size(), 1) << inside;
    EXPECT_NE(timeline->warnings[0].find("1 event has invalid JSON"), std::string::npos);
  }
}

TEST(TraceJson, BareQuotesInKinetosArgumentsCostNoEvent) {
  const auto event = [](std::string_view argument, std::string_view line_end) {
    return strf(
        R"({{{1}    "ph": "X", "cat": "kernel", "name": "k", "pid": 0, "tid": 7, "ts": 1, "dur": 2,{1})"
        R"(    "args": {{{1}      "grid": [1, 2, 3], "text": {0}, "Ev Idx": 4{1}    }}{1}  }})",
        argument, line_end);
  };
  for (const char* argument : {R"x("{"device": "cpu"}(12): run")x", R"(["", "a"b", ""]"])", R"(""default"")",
                               R"("one " quote")", R"(""}")", R"("a", "b")", R"("C:\")"}) {
    for (const char* line_end : {"\n", "\r\n"}) {
      const auto timeline = load_text(strf("[{},{}]", event(argument, line_end), event("1", line_end)));
      ASSERT_TRUE(timeline) << argument << ": " << timeline.error().message;
      ASSERT_EQ(timeline->events.size(), 2) << argument;
      for (const Event& one : timeline->events) EXPECT_EQ(timeline->detail(one).grid[2], 3) << argument;
      ASSERT_EQ(timeline->warnings.size(), 1) << argument;
      EXPECT_NE(timeline->warnings[0].find("1 event has invalid JSON"), std::string::npos);
    }
    EXPECT_FALSE(load_text(strf("[{},{}]", event(argument, ""), event("1", "")))) << argument;
  }
}

TEST(TraceJson, OtherDamageIsNotTakenForAQuoteInAName) {
  const std::string start = R"({"ph": "X", "cat": "kernel", "name": "k)";
  const std::string whole = start + R"(", "pid": 0, "ts": 1})";
  for (const std::string& text : {start + whole, start + R"(", "pid": ?, "ts": 1})"}) {
    const auto timeline = load_text(strf("[{},{}]", text, whole));
    ASSERT_FALSE(timeline) << text;
    EXPECT_NE(timeline.error().message.find("at byte "), std::string::npos);
  }
}

TEST(TraceJson, EscapesAreUndoneAndStrayBackslashesKept) {
  const auto timeline = load_text("[" + kernel_json(1, R"(a\"\u00e9\ud83d\ude00 C:\Users)") + "]");
  ASSERT_TRUE(timeline) << timeline.error().message;
  EXPECT_EQ(timeline->name(timeline->events[0]), "a\"é😀 C:\\Users");
}

TEST(TraceJson, CutAtAnyByteItGivesTheEventsThatAreWhole) {
  std::string text = R"({"traceEvents":[)";
  const std::size_t first = text.size();
  std::vector<std::size_t> ends;
  ends.reserve(3);
  for (int i = 0; i < 3; ++i) ends.push_back((text += (i > 0 ? "," : "") + kernel_json(10 * i)).size());
  text += R"(],"baseTimeNanoseconds":5})";
  for (std::size_t size = first; size < text.size(); ++size) {
    const auto timeline = load_text(text.substr(0, size));
    ASSERT_TRUE(timeline) << size << ": " << timeline.error().message;
    EXPECT_EQ(timeline->events.size(), std::ranges::upper_bound(ends, size) - ends.begin()) << size;
    ASSERT_EQ(timeline->warnings.size(), 1) << size;
    EXPECT_NE(timeline->warnings[0].find(strf("truncated at byte {},", size)), std::string::npos);
  }
}

TEST(TraceJson, TheBufferMayEndAtAnyByteOfAnEvent) {
  const std::string event = kernel_json(7, R"(a\\\"b)");
  for (std::size_t inside = 0; inside <= event.size(); ++inside) {
    const auto timeline = load_across_buffers(event, inside);
    ASSERT_TRUE(timeline) << inside << ": " << timeline.error().message;
    ASSERT_EQ(timeline->events.size(), 1) << inside;
    EXPECT_EQ(timeline->name(timeline->events[0]), R"(a\"b)");
    EXPECT_EQ(timeline->events[0].duration_ns(), 1500);
  }
}

TEST(TraceJson, DamageGivesEventsInOrderOrAnOffset) {
  const std::string whole = strf(R"({{"traceEvents":[{},{}]}})", kernel_json(1), kernel_json(5));
  constexpr std::string_view kBytes = "{}[]\",:\\-9e \xff";
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    std::string text = whole;
    for (int i = 0; i < 2; ++i) text[random() % text.size()] = kBytes[random() % kBytes.size()];
    const auto timeline = load_text(text);
    if (!timeline) {
      EXPECT_NE(timeline.error().message.find("at byte "), std::string::npos) << text;
      continue;
    }
    EXPECT_LE(timeline->events.size(), 2) << text;
    for (const Event& event : timeline->events) EXPECT_LE(event.start_ns, event.end_ns) << text;
  }
}

}  // namespace
}  // namespace gpuwhy::trace
