#include "compat/zabbix_answers.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "base/format.hpp"
#include "base/safe_text.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "compat/smi_fields.hpp"
#include "diagnosis/diagnose.hpp"
#include "render/json_writer.hpp"

namespace gpuwhy::compat {
namespace {

using enum GpuMetric;
using ZabbixAnswer = Result<std::string>;

constexpr std::string_view kDevicePrefix = "nvml.device.";

struct DeviceNumber {
  std::string_view suffix;
  std::string_view member;  // Rows with one suffix make a JSON object. Empty for a bare number.
  GpuMetric metric;
  double scale = 1;
  std::optional<GpuMetric> less;  // Taken away first.
  bool may_lack = false;
};

// The keys of the template "Nvidia by Zabbix agent 2", in the units that it expects.
constexpr DeviceNumber kDeviceNumbers[] = {
    {"temperature", "", temperature_celsius},
    {"fan.speed.avg", "", fan_ratio, 100},
    {"encoder.utilization", "", encoder_ratio, 100},
    {"decoder.utilization", "", decoder_ratio, 100},
    {"power.usage", "", power_watts, 1e3},
    {"power.limit", "", power_limit_watts, 1e3},
    {"energy.consumption", "", energy_joules_total, 1e3},
    {"graphics.frequency", "", graphics_clock_hertz, 1e-6},
    {"sm.frequency", "", sm_clock_hertz, 1e-6},
    {"memory.frequency", "", memory_clock_hertz, 1e-6},
    {"video.frequency", "", video_clock_hertz, 1e-6},
    {"performance.state", "", performance_state},
    {"utilization", "device", utilization_ratio, 100},
    {"utilization", "memory", memory_busy_ratio, 100},
    {"memory.fb.get", "total_memory_bytes", memory_total_bytes},
    {"memory.fb.get", "reserved_memory_bytes", memory_reserved_bytes, 1, std::nullopt, true},
    {"memory.fb.get", "free_memory_bytes", memory_free_bytes},
    {"memory.fb.get", "used_memory_bytes", memory_used_bytes},
    {"memory.bar1.get", "total_memory_bytes", bar1_total_bytes},
    {"memory.bar1.get", "free_memory_bytes", bar1_total_bytes, 1, bar1_used_bytes},
    {"memory.bar1.get", "used_memory_bytes", bar1_used_bytes},
    {"pci.utilization", "tx_rate_kb_s", pcie_tx_bytes_per_second, 1 / kKiB},
    {"pci.utilization", "rx_rate_kb_s", pcie_rx_bytes_per_second, 1 / kKiB},
    {"encoder.stats.get", "session_count", encoder_sessions},
    {"encoder.stats.get", "average_fps", encoder_frames_per_second},
    {"encoder.stats.get", "average_latency_ms", encoder_latency_seconds, 1e3},
    {"errors.memory", "corrected", ecc_lifetime_dram_corrected_errors_total},
    {"errors.memory", "uncorrected", ecc_lifetime_dram_uncorrected_errors_total},
    {"errors.register", "corrected", ecc_lifetime_register_corrected_errors_total},
    {"errors.register", "uncorrected", ecc_lifetime_register_uncorrected_errors_total},
};

Error no_value(const Gpu& gpu, Absence absence) {
  if (gpu.state != GpuState::ok) {
    return {strf("GPU {} is {}: {}", gpu.index, name_of(gpu.state), gpu.state_detail)};
  }
  // NVML's own words, which Zabbix's users know.
  if (absence == Absence::unsupported) return {"The requested operation is not available on target device"};
  return {strf("GPU {} gave no value: {}", gpu.index, name_of(absence))};
}

std::string json_line(JsonWriter& json) { return std::string(trim(json.take_line())); }

ZabbixAnswer device_numbers(std::string_view suffix, const Gpu& gpu) {
  JsonWriter json;
  json.begin_object();
  for (const DeviceNumber& row : kDeviceNumbers) {
    if (row.suffix != suffix) continue;
    const Reading reading = gpu.metrics[row.metric];
    const Reading less = row.less ? gpu.metrics[*row.less] : Reading(0.0);
    if (!reading && row.may_lack) continue;
    if (!reading || !less) return no_value(gpu, (reading ? less : reading).absence());
    const long long number = std::llround((*reading - *less) * row.scale);
    if (row.member.empty()) return std::to_string(number);
    json.key(row.member).integer(number);
  }
  json.end_object();
  return json_line(json);
}

ZabbixAnswer host_text(const std::string& text) {
  return text.empty() ? ZabbixAnswer(Error{"the driver does not give this version"}) : printable(text);
}

ZabbixAnswer device_list(const Frame& frame, const ZabbixTags& /*tags*/) {
  JsonWriter json;
  json.begin_array();
  for (const Gpu& gpu : frame.gpus) {
    if (gpu.uuid.empty()) continue;
    json.begin_object();
    json.key("device_uuid").text(gpu.uuid);
    json.key("device_name").text(gpu.name);
    json.end_object();
  }
  json.end_array();
  return json_line(json);
}

ZabbixAnswer discovery(const Frame& frame, const ZabbixTags& tags) {
  // Our template uses these two, and Zabbix would show a macro that is missing as its name.
  ZabbixTags macros{{"{#TAG_ENV}", ""}, {"{#TAG_ROLE}", ""}};
  for (const auto& [name, value] : tags) {
    std::string macro = "{#TAG_";
    for (const unsigned char c : name)
      macro += std::isalnum(c) != 0 ? static_cast<char>(std::toupper(c)) : '_';
    macro += '}';
    std::erase_if(macros, [&](const auto& earlier) { return earlier.first == macro; });
    macros.emplace_back(std::move(macro), value);
  }
  JsonWriter json;
  json.begin_array();
  for (const Gpu& gpu : frame.gpus) {
    json.begin_object();
    json.key("{#GPUINDEX}").text(std::to_string(gpu.index));
    json.key("{#GPUUUID}").text(gpu.uuid);
    json.key("{#GPUNAME}").text(gpu.name);
    for (const auto& [macro, value] : macros) json.key(macro).text(value);
    json.end_object();
  }
  json.end_array();
  return json_line(json);
}

// Not the snapshot's JSON, which has command lines.
ZabbixAnswer whole_node(const Frame& frame, const ZabbixTags& /*tags*/) {
  const std::vector<Diagnosis> diagnoses = diagnose(frame);
  JsonWriter json;
  json.begin_object();
  json.key("schema").integer(1);
  json.key("simulated").boolean(frame.simulated);
  json.key("driver_version").text_or_null(frame.host.driver_version);
  json.key("gpus").begin_array();
  for (std::size_t at = 0; at < frame.gpus.size(); ++at) {
    const Gpu& gpu = frame.gpus[at];
    json.begin_object();
    json.key("index").integer(gpu.index);
    json.key("state").text(name_of(gpu.state));
    json.key("verdict").text(name_of(diagnoses[at].verdict.kind));
    if (!gpu.processes_absent) json.key("processes").integer(gpu.processes.size());
    // Of what can be allocated at all: the driver keeps some.
    const Reading used = gpu.metrics[memory_used_bytes];
    const Reading free = gpu.metrics[memory_free_bytes];
    if (used && free && *used + *free > 0) json.key("memory_full_ratio").number(*used / (*used + *free));
    for (const GpuMetric metric : kAll<GpuMetric>) {
      if (const Reading reading = gpu.metrics[metric]) json.key(info(metric).name).number(reading);
    }
    json.end_object();
  }
  json.end_array();
  json.end_object();
  return json_line(json);
}

struct NodeKey {
  std::string_view name;
  ZabbixAnswer (*answer)(const Frame&, const ZabbixTags&);
};

constexpr NodeKey kNodeKeys[] = {
    {"gpuwhy.get", whole_node},
    {"nvidia.smi.discovery", discovery},
    {"nvml.version",
     [](const Frame& frame, const ZabbixTags&) { return host_text(frame.host.nvml_version); }},
    {"nvml.system.driver.version",
     [](const Frame& frame, const ZabbixTags&) { return host_text(frame.host.driver_version); }},
    {"nvml.device.count",
     [](const Frame& frame, const ZabbixTags&) { return ZabbixAnswer(std::to_string(frame.gpus.size())); }},
    {"nvml.device.get", device_list},
};

ZabbixQuery field_query(const SmiField& field) {
  ZabbixQuery query{.plan = empty_plan(), .answer = [field](const Frame& frame) -> ZabbixAnswer {
                      const SmiValue value = field.read(frame, frame.gpus.front());
                      if (value.absent) return no_value(frame.gpus.front(), *value.absent);
                      return printable(value.text);
                    }};
  field.add_to(query.plan);
  return query;
}

// All but the choice of the card, which is the first parameter.
Result<ZabbixQuery> card_query(const ZabbixKey& key) {
  if (key.name == "nvidia.smi") {
    if (key.parameters.size() != 2) {
      return wrong_call("nvidia.smi takes a card and a field, as in 'nvidia.smi[0,temperature.gpu]'");
    }
    if (const auto field = find_smi_field(key.parameters[1])) return field_query(*field);
    return wrong_call(strf("there is no field '{}'; 'gpuwhy zabbix' lists them", key.parameters[1]));
  }
  const std::string suffix = key.name.starts_with(kDevicePrefix) ? key.name.substr(kDevicePrefix.size()) : "";
  if (suffix != "serial" && std::ranges::count(kDeviceNumbers, suffix, &DeviceNumber::suffix) == 0) {
    return wrong_call(strf("there is no key '{}'; 'gpuwhy zabbix' lists them", key.name));
  }
  if (key.parameters.size() != 1) return wrong_call(strf("{0} takes one card, as in '{0}[UUID]'", key.name));
  if (suffix == "serial") return field_query(*find_smi_field(suffix));
  ZabbixQuery query{.plan = empty_plan(), .answer = [suffix](const Frame& frame) {
                      return device_numbers(suffix, frame.gpus.front());
                    }};
  for (const DeviceNumber& row : kDeviceNumbers) {
    if (row.suffix == suffix) add_metric(query.plan, row.metric);
  }
  return query;
}

}  // namespace

Result<ZabbixQuery> zabbix_query(const ZabbixKey& key, const ZabbixTags& tags) {
  if (const auto* node = std::ranges::find(kNodeKeys, key.name, &NodeKey::name);
      node != std::end(kNodeKeys)) {
    if (!key.parameters.empty()) return wrong_call(strf("{} takes no parameter", key.name));
    return ZabbixQuery{.plan = node->answer == whole_node ? ReadPlan() : empty_plan(),
                       .answer = [node, tags](const Frame& frame) { return node->answer(frame, tags); }};
  }
  auto query = card_query(key);
  if (!query) return query;
  const std::string& card = key.parameters.front();
  auto selection = GpuSelection::parse(card);
  const bool one =
      card.find(',') == std::string::npos && (parse_unsigned(card) || to_lower(card).starts_with("gpu-"));
  if (!selection || !one) return wrong_call(strf("'{}' is not the index or UUID of a card", card));
  query->gpus = std::move(*selection);
  return query;
}

std::vector<std::string> zabbix_keys() {
  std::vector<std::string> keys;
  for (const NodeKey& key : kNodeKeys) keys.emplace_back(key.name);
  keys.push_back(strf("{}serial[UUID]", kDevicePrefix));
  for (const DeviceNumber& row : kDeviceNumbers) {
    if (std::string key = strf("{}{}[UUID]", kDevicePrefix, row.suffix); key != keys.back()) {
      keys.push_back(std::move(key));
    }
  }
  for (const SmiField& field : smi_fields()) keys.push_back(strf("nvidia.smi[INDEX,{}]", field.name()));
  return keys;
}

}  // namespace gpuwhy::compat
