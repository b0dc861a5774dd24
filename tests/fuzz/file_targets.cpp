// Files that users bring or keep.
#include <zstd.h>

#include "alerts/alert.hpp"
#include "alerts/listing.hpp"
#include "base/units.hpp"
#include "config/state_writer.hpp"
#include "dcgm_exporter/job_mapping.hpp"
#include "dcgm_exporter/web_config.hpp"
#include "diagnosis/report.hpp"
#include "diagnosis/window.hpp"
#include "export/batch_queue.hpp"
#include "export/remote_write_settings.hpp"
#include "health/monitor.hpp"
#include "health/output.hpp"
#include "ledger/books/reader.hpp"
#include "ledger/settings.hpp"
#include "ledger/show/request.hpp"
#include "logs/open_log.hpp"
#include "power/profiles.hpp"
#include "power/state_folder.hpp"
#include "render/report_json.hpp"
#include "render/report_text.hpp"
#include "store/encoding.hpp"
#include "store/frame_codec.hpp"
#include "store/reader.hpp"
#include "store/rollup.hpp"
#include "support.hpp"
#include "support/temp_folder.hpp"
#include "targets.hpp"
#include "trace/import/load.hpp"
#include "trace/report/export.hpp"
#include "trace/report/report.hpp"

namespace gpuwhy::fuzz {
namespace {

constexpr std::size_t kMostFrames = 300;  // A few bytes can rightly stand for a great many.

bool report_on(const Window& window) {
  const Report report = make_report({.summary = window.summarise()});
  if (report.summary.frames == 0) return false;
  require_plain(report_text(report, {.columns = 80}));
  require_plain(report_json(report));
  return true;
}

bool explain(FrameSource& source) {
  Window window;
  for (std::size_t count = 0; count < kMostFrames; ++count) {
    const auto frame = source.next();
    if (!frame || *frame == nullptr) break;
    window.add(**frame);
  }
  return report_on(window);
}

bool power_files(const TempFolder& folder, std::string_view bytes) {
  // Limits of another boot are not read.
  std::string saved(bytes);
  if (const std::size_t at = saved.find("THIS-BOOT\n"); at != std::string::npos)
    saved.replace(at, 10, read_file("/proc/sys/kernel/random/boot_id").value_or("\n"));
  folder.write("restore", saved);
  folder.write("changes.log", bytes);
  const auto changes = power::latest_changes(folder.path(), 20);
  const auto locked = power::StateFolder::lock(folder.path(), "a case", 0);
  if (!locked) return false;
  const auto limits = locked->saved_limits();
  if (changes && !changes->empty()) return static_cast<bool>(locked->log(changes->back()));
  return limits && !limits->empty();
}

// What is restored is used, and what is then saved can be read again.
bool agent_state(std::string_view bytes) {
  const auto state = config::Table::parse(bytes, "case.toml");
  if (!state) return false;
  health::Monitor monitor;
  monitor.restore(*state, true);
  Frame frame;
  frame.time_ns = 1'800'000'000 * kNsPerSecond;
  std::vector<Event> events;
  monitor.observe(frame, health::Driver::up, {}, events);
  JsonWriter json;
  json.begin_object();
  health::write_health_json(monitor, json);
  config::StateWriter saved(1);
  monitor.save(saved);
  const auto firing = state->tables("firing");
  for (const config::Table& entry : firing) {
    const alerts::Alert alert = alerts::load_alert(entry);
    alerts::write_alert(alert, json);
    alerts::event_of(alert);
    alerts::save_alert(alert, saved.entry("firing"));
  }
  if (!config::Table::parse(saved.take(), "saved.toml")) std::abort();
  return !monitor.cards().empty() || !firing.empty();
}

}  // namespace

bool logs(std::string_view bytes) {
  const MemoryFile file(bytes);
  const auto source = open_log(file.path(), {});
  return source && explain(**source);
}

bool traces(std::string_view bytes) {
  const MemoryFile file(bytes);
  const auto timeline = trace::load(file.path());
  if (!timeline) return false;
  const trace::TraceSummary summary = trace::summarise(*timeline);
  require_plain(trace::summary_text({*timeline, summary}, {.columns = 80}, 10));
  require_plain(trace::summary_json({*timeline, summary}, 10));
  return static_cast<bool>(
      trace::write_chrome_json(*timeline, [](std::string_view) { return Status(Ok{}); }));
}

// SQLite follows links, so it cannot open a MemoryFile.
bool recordings(std::string_view bytes) {
  const TempFolder folder;
  const auto reader = RecordingReader::open(folder.write("case", bytes));
  return reader && explain(*reader->frames()) && reader->events() && reader->facts();
}

bool ledgers(std::string_view bytes) {
  const TempFolder folder;
  const std::string path = folder.write("case", bytes);
  const auto terms = ledger::read_terms(path);
  if (!terms) return false;
  constexpr std::int64_t kNowMs = 1'800'000'000'000;
  const ledger::Parameters questions[] = {{{"by", "workload,day"}, {"since", "400d"}, {"format", "csv"}},
                                          {{"by", "card"}, {"since", "400d"}, {"format", "text"}},
                                          {{"capacity", "true"}, {"since", "400d"}},
                                          {{"waste", "true"}, {"since", "400d"}, {"format", "html"}}};
  for (const ledger::Parameters& question : questions) {
    const auto request = ledger::read_request(question, *terms, kNowMs);
    if (!request) return false;
    const auto report = ledger::read_usage(path, request->query, *terms);
    if (!report) return false;
    const std::string shown = ledger::show(*report, *request);
    if (request->form == ledger::Form::text) require_plain(shown);
  }
  return static_cast<bool>(ledger::read_budgets(path, *terms, kNowMs));
}

// A recording's chunk with its parts unpacked: mutations would get past neither zstd nor its checksum.
bool chunks(std::string_view bytes) {
  std::string chunk;
  for (store::Input parts(bytes); !parts.at_end();) {
    const std::string_view part = parts.text();
    std::string packed(ZSTD_compressBound(part.size()), '\0');
    packed.resize(part.empty() ? 0
                               : ZSTD_compress(packed.data(), packed.size(), part.data(), part.size(), -5));
    store::put_text(chunk, packed);
  }
  const auto decoder = store::FrameDecoder::open(chunk);
  if (!decoder) return false;
  Window window;
  Frame frame;
  for (std::size_t row = 0; row < std::min(decoder->times_ns().size(), kMostFrames); ++row) {
    decoder->read(row, frame);
    window.add(frame);
  }
  return report_on(window) && !store::roll_up(chunk).empty();
}

bool settings(std::string_view bytes) {
  const auto file = config::Table::parse(bytes, "case.toml");
  if (!file) return false;
  alerts::read_setup(file->table("alerts"));
  health::read_settings(file->table("health"));
  ledger::read_settings(*file);
  power::read_settings(*file);
  sinks::read_remote_write(*file);
  file->text_map("tags");
  return static_cast<bool>(file->finish());
}

// The same bytes as each of the small files of the agent, of `power` and of dcgm-exporter.
bool small_files(std::string_view bytes) {
  const TempFolder folder;
  folder.write("queue/000000000001-1.rw1", bytes);
  folder.write("jobs/0", bytes);
  exporter::read_job_mapping(folder.path("jobs"));
  const auto web = exporter::load_web_config(folder.write("web.yml", bytes));
  const bool is_batch = sinks::BatchQueue(folder.path("queue")).lend().has_value();
  const bool is_state = agent_state(bytes);
  return power_files(folder, bytes) || is_state || is_batch || (web && !web->key_file.empty());
}

}  // namespace gpuwhy::fuzz
