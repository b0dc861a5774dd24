#include "fleet/store.hpp"

#include <algorithm>
#include <atomic>
#include <cctype>
#include <thread>

#include "base/files.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "fleet/promql.hpp"

namespace gpuwhy::fleet {
namespace {

constexpr std::size_t kQueriesAtOnce = 4;
constexpr std::size_t kMostAnswerBytes = std::size_t{128} << 20U;
constexpr std::size_t kMostReasonBytes = 400;
constexpr std::size_t kMostWarnings = 10;
constexpr std::string_view kTooSlow = "; narrow the question, or raise fleet.timeout";

std::string form_encoded(std::string_view text) {
  std::string out;
  for (const unsigned char c : text)
    out += std::isalnum(c) != 0 || c == '_' ? std::string(1, static_cast<char>(c)) : strf("%{:02X}", c);
  return out;
}

std::string in_seconds(std::int64_t ms) { return strf("{:.3f}", static_cast<double>(ms) / 1000); }

// A store's reason often repeats the query before it comes to the point.
std::string shortened(std::string_view reason) {
  reason = trim(reason);
  return reason.size() <= kMostReasonBytes
             ? std::string(reason)
             : "..." + std::string(reason.substr(reason.size() - kMostReasonBytes));
}

std::string trouble_with(const HttpPostAnswer& reply) {
  if (reply.status == 401 || reply.status == 403) {
    return strf(
        "refuses these credentials (HTTP status {}); see --tenant, GPUWHY_FLEET_TOKEN and [fleet] in "
        "--config",
        reply.status);
  }
  if (reply.status / 100 == 3)
    return "redirects, which is not followed; give the address that it redirects to";
  if (reply.status == 200 || reply.status == 404 || reply.status == 405) {
    return strf("does not answer as Prometheus's API does (HTTP status {}); give the URL up to /api/v1",
                reply.status);
  }
  const std::string_view body = trim(reply.body);
  return strf("answers with HTTP status {}{}{}", reply.status,
              body.empty() || body.starts_with('<') ? "" : ": ",
              body.starts_with('<') ? "" : shortened(body));
}

Result<StoreAnswer> send_query(HttpPoster& poster, const StoreSettings& settings,
                               const HttpPostOptions& options, const std::string& promql, const Steps& when) {
  // Without nocache VictoriaMetrics moves times, and keeps answers that late samples have made wrong.
  std::string form = "nocache=1&query=" + form_encoded(promql);
  form += when.count == 1 ? "&time=" + in_seconds(when.end_ms)
                          : strf("&start={}&end={}&step={}", in_seconds(when.first_ms()),
                                 in_seconds(when.end_ms), in_seconds(when.step_ms));
  const HttpUrl url{settings.url.full + (when.count == 1 ? "/api/v1/query" : "/api/v1/query_range")};
  const auto failure = [&](std::string_view what) {
    return Error{strf("the store at {} {}", settings.url.shown, what)};
  };
  const auto reply = poster.post(url, form, options);
  if (!reply) {
    const std::string& cause = reply.error().message;
    return failure(cause.starts_with("no answer") ? strf("gave {}{}", cause, kTooSlow)
                                                  : "cannot be asked: " + cause);
  }
  if (reply->body.size() >= kMostAnswerBytes) {
    return failure(strf("gave too large an answer, of {} MiB or more; choose a pool, a tag or nodes",
                        kMostAnswerBytes >> 20U));
  }
  auto answer = parse_store_answer(reply->body);
  if (!answer || reply->status == 401 || reply->status == 403) return failure(trouble_with(*reply));
  if (answer->refusal) return failure("refused a query: " + shortened(*answer->refusal));
  if (reply->status / 100 != 2) return failure(trouble_with(*reply));
  return std::move(*answer);
}

Result<HttpUrl> base_url(std::string_view text) {
  auto url = parse_http_url(text, "/");
  if (!url) return wrong_call("--fleet: " + url.error().message);
  if (url->full.find_first_of("?#") != std::string::npos)
    return wrong_call("--fleet: the URL must have no ? or #; a token goes in GPUWHY_FLEET_TOKEN");
  for (std::string* form : {&url->full, &url->shown}) {
    for (const std::string_view ending : {"/", "/api/v1/query", "/api/v1"}) {
      if (form->ends_with(ending)) form->resize(form->size() - ending.size());
    }
  }
  return url;
}

bool fits_a_header(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~'; });
}

}  // namespace

Result<StoreSettings> read_store_settings(std::string_view url, const std::optional<std::string>& tenant,
                                          const config::Table& file) {
  auto base = base_url(url);
  if (!base) return base.error();
  StoreSettings settings{.url = std::move(*base)};
  const config::Table table = file.table("fleet");
  sinks::read_store_access(table, settings.access);
  HttpPostOptions& post = settings.access.post;
  post.time_ns = table.duration_ns("timeout", 100 * kNsPerMs).value_or(30 * kNsPerSecond);
  post.answer_bytes = kMostAnswerBytes;
  settings.interval_ms = table.duration_ns("interval", kNsPerSecond).value_or(30 * kNsPerSecond) / kNsPerMs;
  settings.node_label = table.text("node_label").value_or(settings.node_label);
  if (!is_label_name(settings.node_label)) table.refuse("node_label", "must be a label's name");
  const auto written_tenant = table.text("tenant");
  if (written_tenant && !fits_a_header(*written_tenant)) table.refuse("tenant", "must be one word");
  if (const Status read = table.finish(); !read) return read.error();

  if (tenant && !fits_a_header(*tenant)) return wrong_call("--tenant must be one word");
  if (tenant || written_tenant)
    post.headers.push_back("X-Scope-OrgID: " + (tenant ? *tenant : *written_tenant));
  const std::string token(trim(environment("GPUWHY_FLEET_TOKEN")));
  if (!token.empty() && !table.has("token") && !table.has("token_file") && !table.has("username")) {
    if (!fits_a_header(token)) return Error{"GPUWHY_FLEET_TOKEN must hold one word of printable ASCII"};
    post.headers.push_back("Authorization: Bearer " + token);
  }
  return settings;
}

std::optional<std::size_t> Steps::position_of(const Point& point) const {
  if (count == 1) return 0;
  const std::int64_t after_ms = point.time_ms - first_ms() + step_ms / 2;
  if (after_ms < 0 || after_ms / step_ms >= count) return std::nullopt;
  return static_cast<std::size_t>(after_ms / step_ms);
}

Steps Steps::covering(std::int64_t since_ms, std::int64_t until_ms, std::int64_t most,
                      std::int64_t least_ms) {
  const auto rounded_up = [](std::int64_t value, std::int64_t unit) { return (value + unit - 1) / unit; };
  const std::int64_t step_ms =
      rounded_up(std::max(least_ms, rounded_up(until_ms - since_ms, most)), 1000) * 1000;
  const std::int64_t last = rounded_up(until_ms, step_ms);
  return {last * step_ms, step_ms, std::max<std::int64_t>(1, last - since_ms / step_ms)};
}

void Store::ask(std::string promql, Steps when, std::function<void(const Line&)> take) {
  pending_.push_back({std::move(promql), when, std::move(take)});
}

Status Store::finish() {
  const std::vector<Pending> asked = std::exchange(pending_, {});
  auto options = sinks::post_options(settings_.access);
  if (!options) return options.error();
  std::vector<StoreAnswer> answers(asked.size());
  std::atomic<std::size_t> next = 0;
  std::atomic<bool> failed = false;
  Error first_failure;
  options->give_up = [&] { return failed || (settings_.give_up && settings_.give_up()); };
  const auto work = [&] {
    HttpPoster poster;
    for (std::size_t i = next++; i < asked.size() && !failed; i = next++) {
      auto answer = send_query(poster, settings_, *options, asked[i].promql, asked[i].when);
      if (answer) answers[i] = std::move(*answer);
      if (!answer && !failed.exchange(true)) first_failure = answer.error();
    }
  };
  {
    std::vector<std::jthread> others;
    for (std::size_t i = 1; i < std::min(kQueriesAtOnce, asked.size()); ++i) others.emplace_back(work);
    work();
  }
  if (failed) return first_failure;
  for (std::size_t i = 0; i < asked.size(); ++i) {
    for (const std::string& warning : answers[i].warnings)
      warn(strf("The store's answer may be partial: {}.", shortened(warning)));
    for (const Line& line : answers[i].lines) asked[i].take(line);
  }
  return Ok{};
}

void Store::warn(std::string sentence) {
  if (warnings_.size() < kMostWarnings && std::ranges::count(warnings_, sentence) == 0)
    warnings_.push_back(std::move(sentence));
}

bool is_timeout(const Error& error) { return error.message.ends_with(kTooSlow); }

}  // namespace gpuwhy::fleet
