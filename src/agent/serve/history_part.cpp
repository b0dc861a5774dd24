#include "agent/history_wire.hpp"
#include "agent/serve/answers.hpp"
#include "agent/serve/history_keeper.hpp"
#include "agent/serve/history_routes.hpp"
#include "agent/serve/parts.hpp"

namespace gpuwhy::agent {
namespace {

class HistoryPart final : public Part {
 public:
  explicit HistoryPart(Services& services) : keeper_(services) {}

  Result<Commit> configure(const config::Table& file) override {
    const auto settings = read_history_settings(file);
    if (!settings) return settings.error();
    return Commit([this, fresh = *settings] { keeper_.set(fresh); });
  }

  std::vector<http::Route> routes() override {
    const auto route = [this](std::string_view path) {
      return http::Route{.path = std::string(path),
                         .handler = [this](const http::Request& request) { return answer(request); },
                         .slow = true};
    };
    return {route("/api/v1/history"), route("/api/v1/verdicts"), route("/api/v1/events"),
            route(kLocalHistoryPath)};
  }

  void observe(const Tick& tick) override { keeper_.add(tick.frame, tick.events); }

  void write_series(SeriesWriter& out, const Frame& /*frame*/) override {
    if (!keeper_.file()) return;
    const HistoryKeeper::State state = keeper_.state();
    out.family("gpuwhy_agent_history_bytes", MetricKind::gauge,
               "The size of the history's file, its log aside.");
    if (state.file_bytes) out.sample(*state.file_bytes);
    out.family("gpuwhy_agent_history_failed_writes_total", MetricKind::counter,
               "Writes to the history that failed.");
    out.sample(static_cast<double>(state.failed_writes));
    out.family(
        "gpuwhy_agent_history_dropped_frames_total", MetricKind::counter,
        "Samples that were not kept because the history could not be written or the disk was too slow.");
    out.sample(static_cast<double>(state.dropped_frames));
  }

  void add_problems(std::vector<Problem>& problems) override {
    if (!keeper_.file()) return;
    const HistoryKeeper::State state = keeper_.state();
    if (state.behind) {
      problems.push_back({"history_failing",
                          "the data folder's disk does not keep up, so samples are left out of the history"});
    } else if (!state.trouble.empty()) {
      problems.push_back({"history_failing", state.trouble});
    }
  }

  void stop() override { keeper_.close(); }

 private:
  http::Response answer(const http::Request& request) {
    const bool local = request.path == kLocalHistoryPath;
    if (local && !request.peer) return error_response(404, "this is served only on the agent's Unix socket");
    const auto file = keeper_.file();
    if (!file) return error_response(404, "this agent keeps no history");
    if (!local || request.parameter("what") == "extent") keeper_.catch_up();
    auto reader = RecordingReader::open(*file);
    if (!reader) return error_response(503, reader.error().message);
    auto response = local                                ? answer_local(request, *reader, *file)
                    : request.path == "/api/v1/history"  ? answer_history(request, *reader)
                    : request.path == "/api/v1/verdicts" ? answer_verdicts(request, *reader)
                                                         : answer_events(request, *reader);
    return response ? std::move(*response) : error_response(response.error());
  }

  HistoryKeeper keeper_;
};

}  // namespace

std::unique_ptr<Part> make_history_part(Services& services) {
  return std::make_unique<HistoryPart>(services);
}

}  // namespace gpuwhy::agent
