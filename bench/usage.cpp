// For usage.py. Usage: bench_usage FOLDER YEARS   Each simulated year has eight cards and 100,000 workloads.
#include <cstdio>

#include "base/clock.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "ledger/books/demo_ledger.hpp"
#include "ledger/books/file.hpp"

// NOLINTNEXTLINE(bugprone-exception-escape): only a Result that is read unchecked would throw.
int main(int argc, char** argv) {
  using namespace gpuwhy;
  const auto years = parse_unsigned(argc == 3 ? argv[2] : "");
  if (!years) return 2;
  constexpr std::int64_t kYearMs = 365 * 86'400'000LL;
  const std::int64_t now_ms = system_clock().wall_ns() / kNsPerMs;
  const Status written = ledger::write_demo_ledger(
      ledger::ledger_file(argv[1]), {.start_ms = now_ms - static_cast<std::int64_t>(*years) * kYearMs,
                                     .end_ms = now_ms,
                                     .step_ms = 120'000,
                                     .job_length_factor = 0.038});
  if (!written) std::fprintf(stderr, "%s\n", written.error().message.c_str());
  return written ? 0 : 1;
}
