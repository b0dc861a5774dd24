#include "remote/http_client.hpp"

#include <curl/curl.h>

#include <algorithm>
#include <memory>

#include "base/files.hpp"
#include "base/format.hpp"
#include "base/units.hpp"

namespace gpuwhy {
namespace {

std::string part_of(CURLU* url, CURLUPart part) {
  char* text = nullptr;
  curl_url_get(url, part, &text, 0);
  const std::unique_ptr<char, void (*)(void*)> owned(text, curl_free);
  return text != nullptr ? text : "";
}

struct Body {
  std::size_t most_bytes;
  std::string bytes;
  bool too_large = false;
};

std::size_t collect(char* data, std::size_t /*one*/, std::size_t size, void* target) {
  Body& body = *static_cast<Body*>(target);
  body.too_large = body.bytes.size() + size > body.most_bytes;
  if (body.too_large) return 0;
  body.bytes.append(data, size);
  return size;
}

void allow_only_http(CURL* curl) {
#if LIBCURL_VERSION_NUM >= 0x075500
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
#else
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS, long{CURLPROTO_HTTP | CURLPROTO_HTTPS});
#endif
}

// A libcurl that was packed on another system looks for the authorities where that system has them.
void trust_this_systems_authorities([[maybe_unused]] CURL* curl) {
#if LIBCURL_VERSION_NUM >= 0x075400
  const char* built_in = nullptr;
  curl_easy_getinfo(curl, CURLINFO_CAINFO, &built_in);
  if (built_in == nullptr || path_exists(built_in)) return;
  for (const char* file : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (!path_exists(file)) continue;
    curl_easy_setopt(curl, CURLOPT_CAINFO, file);
    curl_easy_setopt(curl, CURLOPT_CAPATH, nullptr);
    return;
  }
#endif
}

void aim_at(CURL* curl, const HttpUrl& url, std::int64_t time_ns) {
  // A site's proxy cannot reach this machine's loopback.
  std::string direct = environment("no_proxy", environment("NO_PROXY"));
  if (direct != "*") direct += ",localhost,127.0.0.1,::1";
  allow_only_http(curl);
  trust_this_systems_authorities(curl);
  curl_easy_setopt(curl, CURLOPT_URL, url.full.c_str());
  curl_easy_setopt(curl, CURLOPT_NOPROXY, direct.c_str());
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "gpuwhy");
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, static_cast<long>(time_ns / kNsPerMs));
}

std::size_t keep_beginning(char* data, std::size_t /*one*/, std::size_t size, void* target) {
  Body& kept = *static_cast<Body*>(target);
  const std::size_t room = kept.most_bytes - kept.bytes.size();
  // Doubling all the way would take up to three times the limit.
  if (kept.bytes.size() > kept.most_bytes / 8) kept.bytes.reserve(kept.most_bytes);
  kept.bytes.append(data, std::min(size, room));
  kept.too_large = size > room;
  return kept.too_large ? 0 : size;  // The rest may never end.
}

int ask_to_give_up(void* options, curl_off_t /*to_get*/, curl_off_t /*got*/, curl_off_t /*to_send*/,
                   curl_off_t /*sent*/) {
  const auto& give_up = static_cast<const HttpPostOptions*>(options)->give_up;
  return give_up && give_up() ? 1 : 0;
}

}  // namespace

Result<HttpUrl> parse_http_url(std::string_view text, const char* default_path) {
  const std::string given = (text.find("://") == std::string_view::npos ? "http://" : "") + std::string(text);
  const std::unique_ptr<CURLU, void (*)(CURLU*)> url(curl_url(), curl_url_cleanup);
  if (curl_url_set(url.get(), CURLUPART_URL, given.c_str(), CURLU_NON_SUPPORT_SCHEME) != CURLUE_OK ||
      (text.starts_with('/') || text.starts_with('.'))) {
    return Error{"it is not a URL"};
  }
  const std::string scheme = part_of(url.get(), CURLUPART_SCHEME);
  if (scheme != "http" && scheme != "https") return Error{"only http and https are read"};
  if (part_of(url.get(), CURLUPART_PATH) == "/") curl_url_set(url.get(), CURLUPART_PATH, default_path, 0);
  HttpUrl parsed{.full = part_of(url.get(), CURLUPART_URL)};
  for (const CURLUPart secret : {CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_QUERY})
    curl_url_set(url.get(), secret, nullptr, 0);
  parsed.shown = part_of(url.get(), CURLUPART_URL);
  return parsed;
}

Result<std::string> http_get(const HttpUrl& url, const HttpLimits& limits) {
  const std::unique_ptr<CURL, void (*)(CURL*)> owned(curl_easy_init(), curl_easy_cleanup);
  CURL* curl = owned.get();
  if (curl == nullptr) return Error{"libcurl did not start"};
  Body body{limits.body_bytes};
  aim_at(curl, url, limits.time_ns);
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);  // Some vLLM versions send /metrics on to /metrics/.
  curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 3L);
  curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &body);

  const CURLcode code = curl_easy_perform(curl);
  if (body.too_large)
    return Error{"the answer is larger than " + format_bytes(static_cast<double>(limits.body_bytes))};
  if (code == CURLE_OPERATION_TIMEDOUT)
    return Error{"no answer within " + format_duration(to_seconds(limits.time_ns))};
  if (code != CURLE_OK) return Error{curl_easy_strerror(code)};
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  if (status != 200) return Error{strf("HTTP status {}", status)};
  return std::move(body.bytes);
}

Result<HttpPostAnswer> HttpPoster::post(const HttpUrl& url, std::string_view body,
                                        const HttpPostOptions& options) {
  if (!curl_) curl_.reset(curl_easy_init(), curl_easy_cleanup);
  CURL* curl = curl_.get();
  if (curl == nullptr) return Error{"libcurl did not start"};
  curl_slist* headers = curl_slist_append(nullptr, "Expect:");  // Or a large body waits for leave to come.
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> owned(headers, curl_slist_free_all);
  for (const std::string& header : options.headers) curl_slist_append(headers, header.c_str());
  const auto set_if_given = [&](CURLoption option, const std::string& value) {
    if (!value.empty()) curl_easy_setopt(curl, option, value.c_str());
  };
  Body kept{options.answer_bytes};
  aim_at(curl, url, options.time_ns);
  set_if_given(CURLOPT_USERNAME, options.user);
  set_if_given(CURLOPT_PASSWORD, options.password);
  set_if_given(CURLOPT_CAINFO, options.ca_file);
  if (!options.ca_file.empty()) curl_easy_setopt(curl, CURLOPT_CAPATH, nullptr);
  set_if_given(CURLOPT_SSLCERT, options.certificate_file);
  set_if_given(CURLOPT_SSLKEY, options.key_file);
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
  curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
  curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.empty() ? "" : body.data());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_beginning);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &kept);
  curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, ask_to_give_up);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &options);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);

  const CURLcode code = curl_easy_perform(curl);
  long status = 0;
  curl_off_t retry_after_seconds = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &retry_after_seconds);
  curl_easy_reset(curl);  // It forgets these pointers, and keeps the connection.
  if (code == CURLE_OPERATION_TIMEDOUT)
    return Error{"no answer within " + format_duration(to_seconds(options.time_ns))};
  if (code != CURLE_OK && !kept.too_large) return Error{curl_easy_strerror(code)};
  HttpPostAnswer answer{static_cast<int>(status), std::move(kept.bytes)};
  answer.retry_after_ns = std::clamp<std::int64_t>(retry_after_seconds, 0, 86400) * kNsPerSecond;
  return answer;
}

}  // namespace gpuwhy
