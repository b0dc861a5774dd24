#include <algorithm>

#include "base/format.hpp"
#include "base/output_file.hpp"
#include "base/text.hpp"
#include "cli/export_output.hpp"
#include "cli/program.hpp"
#include "cli/trace_input.hpp"
#include "trace/report/export.hpp"

namespace gpuwhy {
namespace {

using TraceWriter = Status (*)(const trace::Timeline&, const trace::TextSink&);

struct CsvTable {
  std::string_view name;
  TraceWriter write;
};

constexpr CsvTable kCsvTables[] = {{"events", trace::write_events_csv},
                                   {"totals", trace::write_totals_csv},
                                   {"gaps", trace::write_gaps_csv},
                                   {"steps", trace::write_steps_csv},
                                   {"metrics", trace::write_metrics_csv}};

Result<TraceWriter> writer_from(const Arguments& arguments) {
  const std::string output = to_lower(arguments.text("--output").value_or(""));
  if (output.ends_with(".gz"))
    return wrong_call("--output writes plain text; leave it out, and pipe to gzip");
  const bool json = arguments.has("--json");
  const bool csv_implied =
      arguments.has("--csv") || arguments.has("--table") || (output.ends_with(".csv") && !json);
  const std::string format = arguments.text("--format").value_or(csv_implied ? "csv" : "chrome");
  if (format == "chrome" || format == "json" || format == "perfetto") {
    if (arguments.has("--csv") || arguments.has("--table"))
      return wrong_call(strf("--csv and --table do not go with --format {}", format));
    return &trace::write_chrome_json;
  }
  if (format != "csv") return wrong_call(strf("--format: '{}' is neither chrome nor csv", format));
  if (json) return wrong_call("--json does not go with CSV");
  const std::string name = arguments.text("--table").value_or("events");
  const auto* table = std::ranges::find(kCsvTables, name, &CsvTable::name);
  if (table != std::end(kCsvTables)) return table->write;
  return wrong_call(strf("--table: '{}' is none of events, totals, gaps, steps and metrics", name));
}

Result<int> export_trace(const Arguments& arguments) {
  const auto write = writer_from(arguments);
  if (!write) return write.error();
  const std::string path = arguments.text("--output").value_or("-");
  const bool force = arguments.has("--force");
  if (const Status free = path == "-" ? Ok{} : check_output_file(path, force); !free) return free.error();
  const auto timeline = load_trace(arguments);
  if (!timeline) return timeline.error();
  ExportOutput output;
  if (path != "-") {
    for (const trace::TraceFile& input : timeline->files) {
      if (same_file(path, input.path))
        return wrong_call(strf("--output {} would replace {}; name another file", path, input.path));
    }
    if (const Status opened = output.open(path, force, false); !opened) return opened.error();
  }
  Status written = (*write)(*timeline, [&](std::string_view text) { return output.write(text); });
  if (written) written = output.finish();
  return written ? Result<int>(0) : written.error();
}

}  // namespace

Command trace_export_command() {
  return {
      .name = "trace export",
      .operands = {"FILE|FOLDER...", 0, SIZE_MAX},
      .options = with_trace_options(
          {{"--output", "FILE", "write here, and not to stdout; a name that ends in .csv means CSV", 'o'},
           {"--format", "NAME", "chrome (JSON for Perfetto, the default) or csv"},
           {"--json", "", "the same as --format chrome"},
           {"--csv", "", "the same as --format csv"},
           {"--table", "NAME", "for CSV: events (the default), totals, gaps, steps or metrics"},
           {"--force", "", "replace a file that exists"}}),
      .examples = {"gpuwhy trace export report.sqlite -o report.json",
                   "gpuwhy trace export ranks/ -o events.csv", "gpuwhy trace export --demo --table steps"},
      .run = export_trace};
}

}  // namespace gpuwhy
