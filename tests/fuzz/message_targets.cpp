// What other programs send, and what users type.
#include <cmath>

#include "base/calendar.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "compat/zabbix_key.hpp"
#include "dcgm_exporter/counters.hpp"
#include "dcgm_exporter/invocation.hpp"
#include "export/statsd_sender.hpp"
#include "fleet/store_answer.hpp"
#include "gpustat/invocation.hpp"
#include "health/kernel_log.hpp"
#include "http/guard.hpp"
#include "http/target.hpp"
#include "kube/pod_resources.hpp"
#include "ledger/books/codec.hpp"
#include "ledger/show/request.hpp"
#include "power/plan.hpp"
#include "remote/http_client.hpp"
#include "smi/call.hpp"
#include "sources/dcgm/installation.hpp"
#include "sources/drm/names.hpp"
#include "sources/owners/runtime_files.hpp"
#include "sources/pdh/tally.hpp"
#include "sources/slurm/devices.hpp"
#include "sources/slurm/texts.hpp"
#include "ssh/frame_parser.hpp"
#include "ssh/ssh_call.hpp"
#include "targets.hpp"
#include "wire/prometheus_text.hpp"

namespace gpuwhy::fuzz {
namespace {

constexpr std::int64_t kNowNs = 1'800'000'000 * kNsPerSecond;

void read_value(std::string_view word) {
  static_cast<void>(parse_duration_ns(word));
  static_cast<void>(parse_bytes(word));
  static_cast<void>(parse_moment(word, kNowNs));
  static_cast<void>(power::parse_limit(word));
  static_cast<void>(parse_http_url(word, "/"));
  static_cast<void>(parse_targets(word));
  static_cast<void>(gpustat::parse_ids(word));
  sinks::parse_statsd_address(word);
  dcgm::parse_address(word);
  pdh::parse_instance(word);
}

// The first word is the request's target, and the others are the values of its headers.
bool read_http_request(const std::vector<std::string>& words) {
  http::Request request{.method = "GET"};
  if (words.empty() || !http::read_target(words[0], request)) return false;
  std::size_t next = 1;
  for (const char* name : {"host", "authorization", "cookie", "origin", "accept-encoding"}) {
    if (next < words.size()) request.headers.emplace_back(name, words[next++]);
  }
  const http::Guard guard{.access = {.token = "a-token"}, .port = 9400};
  guard.read_token(request);
  guard.refusal(request, false);
  request.accepts_gzip();
  const ledger::Parameters parameters(request.query.begin(), request.query.end());
  return static_cast<bool>(ledger::read_request(parameters, {}, kNowNs / kNsPerMs));
}

}  // namespace

// The small parsers, of a line or a few.
bool lines(std::string_view bytes) {
  health::KernelLogParser kernel;
  int understood = 0;
  for (const std::string_view line : split(bytes, '\n')) {
    const auto snapshot = parse_frame_line(line);
    understood += static_cast<int>(snapshot && *snapshot) + static_cast<int>(kernel.add(line).has_value()) +
                  static_cast<int>(static_cast<bool>(compat::parse_zabbix_key({std::string(line)})));
  }
  understood += static_cast<int>(static_cast<bool>(parse_prometheus_text(bytes))) +
                static_cast<int>(static_cast<bool>(exporter::parse_counters(bytes, "case"))) +
                static_cast<int>(!slurm::gpus_of_job(bytes, "7", "n1").empty());
  return understood > 0;
}

// The small binary formats: a slot and a tally of the ledger, and the kubelet's answer.
bool messages(std::string_view bytes) {
  ledger::encode_tally(ledger::decode_tally(bytes));
  std::vector<ledger::Span> spans;
  const bool is_slot = ledger::decode_slot(1, bytes, spans);
  const auto grants = kube::decode_pod_resources(bytes);
  return is_slot || (grants && !grants->empty());
}

// The answers of the fleet's store, and the files of container runtimes, of Slurm and of pciutils.
bool answers(std::string_view bytes) {
  const bool is_named =
      !(docker_data_root(bytes) + docker_container_name(bytes) + podman_container_name(bytes, "c0") +
        drm::name_in_pci_ids(bytes, 0x1002, 0x747e) + drm::name_in_amdgpu_ids(bytes, 0x747e, 0xc8))
           .empty();
  const bool is_gres = slurm::read_gres_conf(bytes, "n1").by == slurm::DeviceOrder::By::files;
  const auto answer = fleet::parse_store_answer(bytes);
  if (!answer) return is_named || is_gres;
  for (const fleet::Line& line : answer->lines) {
    if (!std::isfinite(line.value()) || line.gpu().value_or(0) < 0) std::abort();
  }
  return true;
}

// A word on each line: as values of options, as the call of each tool that we stand in for, and as a request.
bool words(std::string_view bytes) {
  std::vector<std::string> call;
  while (!bytes.empty()) read_value(call.emplace_back(take_line(bytes)));
  const bool understood[] = {std::holds_alternative<smi::Call>(smi::parse_call(call)),
                             static_cast<bool>(gpustat::read_invocation(call)),
                             static_cast<bool>(exporter::read_invocation(call, {})), read_http_request(call)};
  return std::ranges::count(understood, true) > 0;
}

}  // namespace gpuwhy::fuzz
