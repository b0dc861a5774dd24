#include "model/catalogue.hpp"

#include <cmath>

#include "base/format.hpp"
#include "base/units.hpp"

namespace gpuwhy {

#define METRIC(name, unit, kind, group, low, high, help) \
  {#name, Unit::unit, MetricKind::kind, MetricGroup::group, low, high, help},
constinit const std::array<MetricInfo, kMetricCount<GpuMetric>> kGpuCatalogue = {{
#include "model/gpu_metrics.def"
}};
constinit const std::array<MetricInfo, kMetricCount<HostMetric>> kHostCatalogue = {{
#include "model/host_metrics.def"
}};
constinit const std::array<MetricInfo, kMetricCount<ProcessMetric>> kProcessCatalogue = {{
#include "model/process_metrics.def"
}};
#undef METRIC

std::string_view name_of(Absence absence) {
  constexpr std::string_view kNames[] = {"not_read", "unsupported", "denied",      "pending",
                                         "stale",    "lost",        "implausible", "failed"};
  return kNames[static_cast<std::size_t>(absence)];
}

std::string_view name_of(Unit unit) {
  constexpr std::string_view kNames[] = {"ratio", "bytes", "bytes/s", "W",      "J",
                                         "°C",    "Hz",    "s",       "number", "0 or 1"};
  return kNames[static_cast<std::size_t>(unit)];
}

std::string format_value(Unit unit, double value) {
  constexpr double kFastestFanHertz = 1000;
  switch (unit) {
    case Unit::ratio: return format_percent(value);
    case Unit::bytes: return format_bytes(value);
    case Unit::bytes_per_second: return format_byte_rate(value);
    case Unit::watts: return strf("{:.0f} W", value);
    case Unit::joules: return format_energy(value);
    case Unit::celsius: return strf("{:.0f} °C", value);
    case Unit::hertz:
      return value > 0 && value <= kFastestFanHertz ? strf("{:.0f} Hz", value) : format_megahertz(value);
    case Unit::seconds: return format_duration(value);
    case Unit::number:
    case Unit::flag: break;
  }
  return strf("{:.{}f}", value, value == std::floor(value) ? 0 : 2);
}

GpuMetricSet GpuMetricSet::of(MetricGroup group) {
  GpuMetricSet set;
  for (const GpuMetric metric : kAll<GpuMetric>) {
    if (info(metric).group == group) set.add(metric);
  }
  return set;
}

}  // namespace gpuwhy
