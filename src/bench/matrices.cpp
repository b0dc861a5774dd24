#include "bench/matrices.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "base/dynamic_library.hpp"
#include "base/files.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "bench/libraries.hpp"

namespace gpuwhy::bench {
namespace {

constexpr int kColumnsWithoutBlas = 32;
constexpr std::size_t kKeptMatrices = 4;  // Two inputs, and two products.
constexpr std::size_t kMostCpuRounds = 1000;

using Sgemm = void(int order, int transpose_a, int transpose_b, int m, int n, int k, float alpha,
                   const float* a, int a_rows, const float* b, int b_rows, float beta, float* c, int c_rows);
constexpr int kColumnMajor = 102;
constexpr int kNotTransposed = 111;

// Inputs are uniform in [-1, 1), so an element is about sqrt(n) / 3, and the largest six times that. The
// error of sums that are rounded to the nearest grows as n. Tensor cores cut theirs towards zero, so that the
// errors add up: at worst, one last place of the largest element for every four products.
double tolerance_of(Test test, int size) {
  const double of_rounding = 0x1p-20 * size;
  return takes_coarse_inputs(test) ? of_rounding + 0x1p-24 * size * std::sqrt(size) : of_rounding;
}

// OpenBLAS maps 128 MiB for each thread as it is loaded. Where `ulimit` refuses that, it tries again for
// ever. False if there is no room for even one.
bool fit_threads_into_memory() {
  constexpr std::size_t kThreadBytes = std::size_t{144} << 20U;  // With its stack, and some to spare.
  constexpr std::size_t kLibraryBytes = std::size_t{64} << 20U;  // Its code, which `ulimit -v` counts too.
  constexpr const char* kVariable = "OPENBLAS_NUM_THREADS";
  const auto cpus = static_cast<std::uint64_t>(std::max(sysconf(_SC_NPROCESSORS_ONLN), 1L));
  void* library = mmap(nullptr, kLibraryBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (library == MAP_FAILED) return false;
  std::vector<void*> buffers;
  while (buffers.size() < cpus) {
    void* buffer = mmap(nullptr, kThreadBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (buffer == MAP_FAILED) break;
    buffers.push_back(buffer);
  }
  for (void* buffer : buffers) munmap(buffer, kThreadBytes);
  munmap(library, kLibraryBytes);
  const std::uint64_t asked = parse_unsigned(environment(kVariable)).value_or(0);
  if (buffers.size() < (asked == 0 ? cpus : std::min(cpus, asked)))
    setenv(kVariable, std::to_string(buffers.size()).c_str(), 1);
  return !buffers.empty();
}

// OpenBLAS starts a thread for each CPU that it sees. Beyond a container's quota they only throttle each
// other.
void limit_threads(const DynamicLibrary& library, double cores) {
  auto* get = library.find<int()>("openblas_get_num_threads");
  auto* set = library.find<void(int)>("openblas_set_num_threads");
  if (get != nullptr && set != nullptr && cores < get()) set(std::max(static_cast<int>(cores), 1));
}

// The speed-ups depend on these.
void describe_openblas(const DynamicLibrary& library, Measurement& result) {
  auto* threads = library.find<int()>("openblas_get_num_threads");
  auto* core = library.find<const char*()>("openblas_get_corename");
  if (threads == nullptr || core == nullptr) return;
  result.message =
      strf("OpenBLAS, {}, {} kernels", count_of(static_cast<std::size_t>(threads()), "thread"), core());
  if (to_lower(core()) != "prescott") return;
  result.grade = Grade::warning;
  result.message +=
      ": it falls back on these for a CPU that it does not know, so the speed-ups are too high; upgrade it, "
      "or "
      "set OPENBLAS_CORETYPE=Haswell";
}

}  // namespace

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

Result<std::unique_ptr<Matrices>> Matrices::make(int size) {
  const std::size_t count = static_cast<std::size_t>(size) * static_cast<std::size_t>(size);
  // A card's test adds its product, and one coarse input.
  const auto needed = static_cast<double>((kKeptMatrices + 2) * count * sizeof(float));
  const double memory =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  void* data = needed > 0.8 * memory ? MAP_FAILED
                                     : mmap(nullptr, kKeptMatrices * count * sizeof(float),
                                            PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED)
    return Error{strf("--size {} needs {} of memory, which this machine cannot spare; give a smaller one",
                      size, format_bytes(needed))};
  std::unique_ptr<Matrices> made(new Matrices(size, static_cast<float*>(data)));
  made->write_inputs(false);
  std::fill_n(made->reference(false), 2 * count, NAN);
  return made;
}

Matrices::~Matrices() { munmap(data_, kKeptMatrices * count() * sizeof(float)); }

void Matrices::write_inputs(bool as_coarse) {
  std::uint64_t state = 1;
  for (float& value : std::span(data_, 2 * count())) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    value = static_cast<float>(state >> 40U) * 0x1p-23F - 1;
    if (as_coarse) value = coarse(value);
  }
}

void Matrices::multiply_coarse(const std::function<void(float*)>& multiply_into) {
  write_inputs(true);
  multiply_into(reference(true));
  write_inputs(false);
}

void Matrices::multiply_some_columns(float* product) const {
  const auto n = static_cast<std::size_t>(size_);
  const auto columns = std::min<std::size_t>(n, kColumnsWithoutBlas);
  for (std::size_t i = 0; i < columns; ++i) {
    const std::size_t column = i * n / columns;
    float* out = product + column * n;
    std::fill_n(out, n, 0);
    for (std::size_t k = 0; k < n; ++k) {
      const float factor = b()[column * n + k];
      for (std::size_t row = 0; row < n; ++row) out[row] += data_[k * n + row] * factor;
    }
  }
}

Measurement Matrices::multiply_on_cpu(std::int64_t duration_ns, std::optional<double> quota_cores) {
  const bool fits = fit_threads_into_memory();
  for (const std::string& path : fits ? openblas_candidates() : std::vector<std::string>()) {
    const auto library = DynamicLibrary::open(path);
    Sgemm* sgemm = library ? library->find<Sgemm>("cblas_sgemm") : nullptr;
    if (sgemm == nullptr) continue;
    if (quota_cores) limit_threads(*library, *quota_cores);
    const auto multiply_into = [&](float* product) {
      const std::int64_t start_ns = system_clock().steady_ns();
      sgemm(kColumnMajor, kNotTransposed, kNotTransposed, size_, size_, size_, 1, a().data(), size_,
            b().data(), size_, 0, product, size_);
      return to_seconds(std::max<std::int64_t>(system_clock().steady_ns() - start_ns, 1));
    };
    multiply_coarse(multiply_into);  // It is also the warm-up.
    std::vector<double> times;
    for (double spent = 0;
         times.size() < 3 || (spent < to_seconds(duration_ns) && times.size() < kMostCpuRounds);)
      spent += times.emplace_back(multiply_into(reference(false)));
    const double seconds = median_of(times);
    Measurement result{
        .test = Test::cpu_fp32, .message = path, .seconds = seconds, .rate = operations() / seconds};
    describe_openblas(*library, result);
    return result;
  }
  multiply_coarse([&](float* product) { multiply_some_columns(product); });
  multiply_some_columns(reference(false));
  return {Test::cpu_fp32, Grade::skipped,
          strf("OpenBLAS {}, so only {} columns are computed, to check the cards; {}",
               fits ? "was not found" : "would run out of memory", std::min(size_, kColumnsWithoutBlas),
               fits ? "install libopenblas0" : "raise ulimit -d or -v")};
}

void Matrices::compare(std::span<const float> product, Measurement& measurement) const {
  const double tolerance = tolerance_of(measurement.test, size_);
  const float* expected = reference(takes_coarse_inputs(measurement.test));
  double largest = 0;
  std::size_t wrong = 0, compared = 0, worst = 0;
  for (std::size_t i = 0; i < product.size(); ++i) {
    if (std::isnan(expected[i])) continue;
    const double error = std::isnan(product[i]) ? INFINITY : std::abs(product[i] - expected[i]);
    ++compared;
    wrong += error > tolerance ? 1 : 0;
    if (error <= largest) continue;
    largest = error;
    worst = i;
  }
  measurement.largest_error = largest;
  measurement.tolerance = tolerance;
  if (wrong == 0) return;
  const auto n = static_cast<std::size_t>(size_);
  measurement.grade = Grade::fault;
  measurement.message =
      strf("WRONG RESULT in {} of {} elements: row {}, column {} is {:.7g}, and {:.7g} on the CPU", wrong,
           compared, worst % n, worst / n, product[worst], expected[worst]);
}

}  // namespace gpuwhy::bench
