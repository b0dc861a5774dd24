// What saving, packing and accidents do to a log.
#include <gtest/gtest.h>
#include <lzma.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <random>

#include "base/format.hpp"
#include "base/units.hpp"
#include "logs/read_log.hpp"

namespace gpuwhy {
namespace {

using enum GpuMetric;

std::string gzip(std::string text) {
  std::string packed(text.size() + 1024, '\0');
  z_stream stream{};
  deflateInit2(&stream, 1, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
  stream.next_in = reinterpret_cast<Bytef*>(text.data());
  stream.avail_in = text.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

std::string xz(const std::string& text) {
  std::string packed(text.size() + 1024, '\0');
  std::size_t size = 0;
  const lzma_ret status = lzma_easy_buffer_encode(
      0, LZMA_CHECK_CRC32, nullptr, reinterpret_cast<const std::uint8_t*>(text.data()), text.size(),
      reinterpret_cast<std::uint8_t*>(packed.data()), &size, packed.size());
  return packed.substr(0, status == LZMA_OK ? size : 0);
}

std::string utf16(const std::string& ascii, bool big_endian, bool marked) {
  std::string wide = !marked ? "" : big_endian ? "\xFE\xFF" : "\xFF\xFE";
  for (const char c : ascii) wide += big_endian ? std::string{'\0', c} : std::string{c, '\0'};
  return wide;
}

TEST(Numbers, MarksOfThousandsAndDecimals) {
  const ReadLog log = read_text("power_w;mem_used_mib;sm_active;pcie_rx_bps\n38,643;1.533;0,5;1.25e+09\n");
  EXPECT_EQ(log.at(0, power_watts), 38.643);
  EXPECT_EQ(log.at(0, memory_used_bytes), 1533 * kMiB);
  EXPECT_EQ(log.at(0, pcie_rx_bytes_per_second), 1.25e9);
  for (const char* cell : {"\"40,536\"", "40 536 MiB", "40\u00A0536", "40'536", "\"40,536.0\""})
    EXPECT_EQ(read_text(strf("gpu,memory.used\n0,{}\n", cell)).at(0, memory_used_bytes), 40536 * kMiB)
        << cell;
  EXPECT_EQ(read_text("index, power.draw, utilization.gpu\n0, 12,5, 40\n").at(0, power_watts), 12.5);
  EXPECT_HAS(read_text("index,power.draw,utilization.gpu\n0,12,5,40\n").error, "line 1 is a header of 3");
  EXPECT_HAS(read_text("gpu;power_w\n0;1,234\n").error, "line 2: the comma in \"1,234\"");
}

TEST(Damage, IsCountedAndNeverBecomesAValue) {
  const ReadLog log =
      read_text("t,power_w,note\n0,1,\"two\nlines\"\n1,2O0,\n2,5 MiB,\n3\n4,7,\"open\n5,8,\nTotal,16,\n");
  ASSERT_EQ(log.frames.size(), 4U) << log.error;
  EXPECT_EQ(log.at(0, power_watts), 1.0);
  EXPECT_EQ(log.at(1, power_watts), Absence::failed);
  EXPECT_EQ(log.at(2, power_watts), Absence::failed);
  EXPECT_EQ(log.at(3, power_watts), 8.0);
  EXPECT_HAS(log.notes, "2 unreadable values (the first at line 4");
  EXPECT_HAS(log.notes, "3 lines that are no samples (the first at line 6");
}

TEST(Damage, ARowOfTotalsDecidesNoUnit) {
  const ReadLog log = read_text("t,sm_active\n0,0.9\n1,0.8\n2,0.7\nTotal,2.4\n");
  ASSERT_EQ(log.frames.size(), 3U) << log.error;
  EXPECT_EQ(log.at(0, sm_active_ratio), 0.9);
}

TEST(Damage, ALastLineCutAnywhere) {
  for (const std::string unit : {"", " W"}) {
    std::string text = "t, power.draw\n";
    for (int i = 0; i < 6; ++i) text += strf("{}, 126.9{}{}\n", i, i, unit);
    for (std::size_t size = text.rfind("5, ") + 1; size < text.size(); ++size) {
      const ReadLog log = read_text(text.substr(0, size));
      const bool whole = size + 1 == text.size();
      EXPECT_EQ(log.frames.size(), whole ? 6U : 5U) << text.substr(0, size);
      EXPECT_EQ(log.notes.find("ends in the middle") == std::string::npos, whole) << log.notes;
    }
  }
}

TEST(Damage, AShortLastValueIsLeftOut) {
  const std::string start = "gpu,temp,power_w\n0,60,126\n0,61,";
  const ReadLog cut = read_text(start + "12");
  EXPECT_HAS(cut.notes, "may be cut short");
  EXPECT_FALSE(cut.at(1, power_watts));
  EXPECT_EQ(cut.at(1, temperature_celsius), 61.0);
  EXPECT_EQ(read_text(start + "127").at(1, power_watts), 127.0);
  EXPECT_EQ(read_text(start + "12\n").at(1, power_watts), 12.0);
  EXPECT_EQ(read_text("gpu,gpu_util_pct\n0,100\n0,0").at(1, utilization_ratio), 0.0);
}

TEST(Damage, JoinedLogsWithOtherColumns) {
  const ReadLog log = read_text("t,power_w,gpu_util_pct\n0,200,50\nt,gpu_util_pct,power_w\n1,60,210\n");
  EXPECT_EQ(log.at(1, power_watts), 210.0);
  EXPECT_HAS(log.notes, "The columns change at line 3");
}

TEST(Packing, CutAndDamagedStreams) {
  std::string text = "t,power_w\n";
  for (int i = 0; i < 5000; ++i) text += strf("{},{}\n", i, 100 + i * 7 % 500);
  for (std::string packed : {gzip(text), xz(text)}) {
    const ReadLog log = read_text(packed.substr(0, packed.size() / 2));
    ASSERT_GT(log.frames.size(), 100U) << log.error;
    EXPECT_EQ(log.at(log.frames.size() - 1, power_watts),
              static_cast<double>(100 + (log.frames.size() - 1) * 7 % 500));
    EXPECT_HAS(log.notes, "ends early");
    packed[packed.size() / 2] ^= 0x55;
    EXPECT_HAS(read_text(packed).error, "is damaged");
  }
}

TEST(Packing, APipe) {
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  const Descriptor reader(ends[0]);
  ASSERT_TRUE(write_all(Descriptor(ends[1]).get(), gzip(fixture("dmon.txt"))));
  EXPECT_EQ(read_path(strf("/dev/fd/{}", ends[0])).frames.size(), 2U);
  ASSERT_EQ(dup2(ends[0], STDIN_FILENO), STDIN_FILENO);
  EXPECT_HAS(read_path("-").error, "standard input: it is empty");
}

TEST(Refusals, SayWhatTheFileIs) {
  const std::pair<std::string, const char*> cases[] = {
      {"\n \n", "empty"},
      {std::string("\177ELF\2\1\1\0\0\0", 10), "binary"},
      {"SQLite format 3", "SQLite"},
      {gzip("{\"traceEvents\": []}"), "a profiler trace"},
      {"{\"panels\": []}", "Grafana dashboard"},
      {"DCGM_FI_DEV_SM_CLOCK, gauge, The clock.\n", "list of counters"},
      {"# TYPE up gauge\nup 1\n", "without dcgm-exporter's metrics"},
      {"Some words.\nAnd more.\n", "no GPU log"},
      {"timestamp, power.draw [W]\n", "line 1 is a header"},
      {"Failed to initialize NVML: Driver/library version mismatch\n", "only the error"},
  };
  for (const auto& [text, words] : cases) EXPECT_HAS(read_text(text).error, words);
  EXPECT_HAS(read_path("tests").error, "tests: this is a folder");
  EXPECT_HAS(read_path("tests/missing").error, "No such file");
}

TEST(Refusals, Limits) {
  const std::string start = "gpu,power_w\n0,1\n";
  const std::string mebibyte = std::string((1U << 20U) - 1, ' ') + "\n";
  EXPECT_HAS(read_text(std::string(3U << 20U, 'x')).error, "line 1 is longer than 1 MiB");
  EXPECT_HAS(read_text(start + std::string(3U << 20U, 'x')).error, "line 3 is longer than 1 MiB");
  std::string barren = gzip(start);
  std::string xml = "<nvidia_smi_log>\n";
  std::string cards = start;
  for (int i = 0; i < 40; ++i) barren += gzip(mebibyte);
  for (int i = 0; i < 9; ++i) xml += mebibyte;
  for (int i = 1; i < 300; ++i) cards += strf("{},1\n", i);
  EXPECT_HAS(read_text(barren).error, "without a complete sample");
  EXPECT_HAS(read_text(xml).error, "larger than 8 MiB");
  EXPECT_HAS(read_text(cards).error, "more than 256 cards");
  EXPECT_HAS(read_text(start + "0,1\n0,1\n", {.interval_ns = kNsPerSecond * 86400 * 36500}).error,
             "year 2200");
}

// Writes frames as a table, in a way that chance picks.
class RandomDialect {
 public:
  explicit RandomDialect(std::mt19937& random) : random_(random) {
    std::shuffle(order_.begin(), order_.end(), random);
  }

  std::string render(const std::vector<Frame>& frames) {
    const std::vector<std::string> titles[] = {
        {"timestamp", "index", "utilization.gpu [%]", "memory.used [MiB]", "power.draw [W]", "serial"},
        {"Time", "GPU", "GPU Util (%)", "Memory Used (MB)", "Power (W)", "Comment"},
        {"ts", "gpu_id", "DCGM_FI_DEV_GPU_UTIL", "DCGM_FI_DEV_FB_USED", "DCGM_FI_DEV_POWER_USAGE", "job"}};
    const std::string header = row(titles[pick(3)]);
    std::string text = (pick(3) == 0 ? "GPU power and utilization" + line_end_ + line_end_ : "") + header;
    for (const Frame& frame : frames) {
      std::vector<Gpu> cards = frame.gpus;
      std::shuffle(cards.begin(), cards.end(), random_);
      for (const Gpu& card : cards) {
        text += row({stamp(frame.time_ns), std::to_string(card.index),
                     number(card.metrics[utilization_ratio].scaled(100), 0, " %"),
                     number(card.metrics[memory_used_bytes].scaled(1 / kMiB), 0, " MiB"),
                     number(card.metrics[power_watts], 2, " W"), "x"});
      }
      if (pick(5) == 0) text += pick(2) == 0 ? header : line_end_;
    }
    const std::size_t half = text.size() / 2;
    switch (pick(6)) {
      case 0: return "\xEF\xBB\xBF" + text;
      case 1: return utf16(text, pick(2) == 0, pick(2) == 0);
      case 2: return gzip(text.substr(0, half)) + gzip(text.substr(half));
      case 3: return xz(text);
      default: return text;
    }
  }

 private:
  std::size_t pick(std::size_t count) { return random_() % count; }
  std::string any(const std::vector<std::string>& choices) { return choices[pick(choices.size())]; }

  std::string row(const std::vector<std::string>& cells) const {
    std::vector<std::string> ordered(order_.size());
    for (std::size_t i = 0; i < ordered.size(); ++i)
      ordered[i] = quoted_ ? '"' + cells[order_[i]] + '"' : cells[order_[i]];
    return join(ordered, separator_) + line_end_;
  }

  std::string number(Reading reading, int decimals, const char* unit) {
    if (!reading) return any({"N/A", "[N/A]", "[Not Supported]", "", "-", "nan", "#N/A", "null"});
    std::string text = strf("{:.{}f}{}", *reading, decimals, with_units_ ? unit : "");
    if (decimal_comma_) std::replace(text.begin(), text.end(), '.', ',');
    return text;
  }

  std::string stamp(std::int64_t time_ns) const {
    const std::time_t seconds = time_ns / kNsPerSecond + (stamp_pattern_.ends_with('Z') ? 0 : 3600);
    if (stamp_pattern_.empty()) return std::to_string(time_ns / kNsPerMs);
    char text[64];
    return {text, std::strftime(text, sizeof text, stamp_pattern_.c_str(), std::gmtime(&seconds))};
  }

  std::mt19937& random_;
  std::vector<std::size_t> order_{0, 1, 2, 3, 4, 5};
  std::string separator_ = any({",", ", ", ";", "\t", " | "});
  std::string line_end_ = any({"\n", "\r\n", "\r"});
  std::string stamp_pattern_ = any({"%Y/%m/%d %H:%M:%S.000", "%Y-%m-%dT%H:%M:%SZ", "%d.%m.%Y %H:%M:%S",
                                    "%m/%d/%Y %I:%M:%S %p", "%a %b %e %H:%M:%S %Y", ""});
  bool quoted_ = pick(3) == 0;
  bool with_units_ = pick(2) == 0;
  bool decimal_comma_ = (quoted_ || separator_[0] != ',') && pick(2) == 0;
};

TEST(Properties, EveryDialectGivesTheSameFrames) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    const auto below = [&](unsigned bound) { return static_cast<double>(random() % bound); };
    const auto maybe = [&](double value) { return below(8) == 0 ? Reading(Absence::unsupported) : value; };
    std::vector<Frame> frames(3 + random() % 20);
    const std::size_t cards = 1 + random() % 4;
    const std::int64_t interval_ns = to_ns(1 + below(4000));
    for (std::size_t i = 0; i < frames.size(); ++i) {
      frames[i] = {.time_ns = kTenOClockNs + static_cast<std::int64_t>(i) * interval_ns,
                   .interval_ns = interval_ns};
      while (frames[i].gpus.size() < cards) {
        Gpu& card = frames[i].gpus.emplace_back(Gpu{.index = static_cast<int>(frames[i].gpus.size())});
        card.metrics.set(utilization_ratio, maybe(below(101) / 100));
        card.metrics.set(memory_used_bytes, maybe(below(80000) * kMiB));
        card.metrics.set(power_watts, maybe(below(70000) / 100));
      }
    }
    const std::string text = RandomDialect(random).render(frames);
    const ReadLog log = read_text(text);
    ASSERT_TRUE(log.frames == frames) << "seed " << seed << ": " << log.error << log.notes << "\n" << text;
  }
}

void expect_sound(const ReadLog& log) {
  EXPECT_TRUE(!log.frames.empty() || !log.error.empty());
  std::int64_t last_ns = 0;
  for (const Frame& frame : log.frames) {
    EXPECT_GT(frame.time_ns, std::exchange(last_ns, frame.time_ns));
    EXPECT_GT(frame.interval_ns, 0);
    EXPECT_FALSE(frame.gpus.empty());
    for (std::size_t i = 1; i < frame.gpus.size(); ++i)
      EXPECT_LT(frame.gpus[i - 1].index, frame.gpus[i].index);
  }
}

TEST(Properties, CorruptionGivesSoundFramesOrAnError) {
  std::mt19937 random(7);
  for (const char* name : {"query.csv", "dmon.txt", "pmon.txt", "dcgmi.txt", "table.txt", "query.xml",
                           "scrapes.prom", "typeperf.csv", "get-counter.txt"}) {
    const std::string whole = fixture(name);
    for (int round = 0; round < 300; ++round) {
      std::string text = round % 10 == 0 ? whole.substr(whole.find('\n', whole.find('\n') + 1)) : whole;
      for (auto edits = 1 + random() % 6; edits > 0 && !text.empty(); --edits) {
        const std::size_t at = random() % text.size();
        switch (random() % 5) {
          case 0: text[at] = static_cast<char>(random()); break;
          case 1: text.insert(at, 1, ",;\"|\n:- 9#<"[random() % 11]); break;
          case 2: text.erase(at, random() % 40); break;
          case 3: text.insert(at, whole.substr(random() % whole.size(), random() % 200)); break;
          default: text.insert(at, "99999999999999999999", random() % 20); break;
        }
      }
      SCOPED_TRACE(text);
      expect_sound(read_text(text));
    }
  }
}

}  // namespace
}  // namespace gpuwhy
