#include <curl/curl.h>

#include "exporters/delivery/transport.h"
#include "wording/phrases.h"

namespace loopscope::delivery {
namespace {

constexpr std::size_t kLargestResponse = 64 * 1024;

class HttpTransport final : public Transport {
 public:
  HttpTransport(const Destination& destination, const std::string& content_type) : uses_gzip_(destination.uses_gzip) {
    add_header("Content-Type: " + content_type);
    add_header("Expect:");
    if (uses_gzip_) add_header("Content-Encoding: gzip");
    for (const auto& [name, value] : destination.headers) add_header(std::string(name).append(": ").append(value));
    set(CURLOPT_URL, destination.endpoint.c_str());
    set(CURLOPT_HTTPHEADER, headers_.get());
    set(CURLOPT_USERAGENT, "loopscope/" LOOPSCOPE_VERSION);
    set(CURLOPT_TIMEOUT_MS, static_cast<long>(destination.timeout.count()));
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_ACCEPT_ENCODING, "gzip");
    set_pem(CURLOPT_CAINFO_BLOB, destination.trusted_certificates);
    if (!destination.trusted_certificates.empty()) set(CURLOPT_CAPATH, nullptr);
    set_pem(CURLOPT_SSLCERT_BLOB, destination.client_certificate);
    set_pem(CURLOPT_SSLKEY_BLOB, destination.client_key);
    set(
        CURLOPT_WRITEFUNCTION, +[](char* bytes, std::size_t, std::size_t size, void* into) {
          auto& response = *static_cast<std::string*>(into);
          if (response.size() < kLargestResponse) response.append(bytes, size);
          return size;
        });
    set(CURLOPT_NOPROGRESS, 0L);
    set(
        CURLOPT_XFERINFOFUNCTION, +[](void* should_give_up, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
          return (*static_cast<const std::function<bool()>*>(should_give_up))() ? 1 : 0;
        });
  }

  Outcome send(const std::string& request, const std::function<bool()>& should_give_up) override {
    const std::string body = uses_gzip_ ? wording::gzip(request) : request;
    std::string response;
    set(CURLOPT_POSTFIELDS, body.data());
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
    set(CURLOPT_WRITEDATA, &response);
    set(CURLOPT_XFERINFODATA, &should_give_up);
    if (const CURLcode error = curl_easy_perform(curl_.get()); error != CURLE_OK)
      return {curl_easy_strerror(error), true};

    long status = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &status);
    if (status / 100 == 2) return {.response = std::move(response)};
    Outcome outcome;
    outcome.problem = "HTTP status " + std::to_string(status);
    outcome.is_retryable = status == 429 || status == 502 || status == 503 || status == 504;
    curl_off_t seconds = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_RETRY_AFTER, &seconds);
    if (seconds > 0) outcome.retry_after = std::chrono::seconds{std::min<curl_off_t>(seconds, 86'400)};
    return outcome;
  }

 private:
  template <class Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(curl_.get(), option, value);
  }

  void set_pem(CURLoption option, std::string pem) {
    curl_blob blob{pem.data(), pem.size(), CURL_BLOB_COPY};
    if (!pem.empty()) set(option, &blob);
  }

  void add_header(const std::string& line) { headers_.reset(curl_slist_append(headers_.release(), line.c_str())); }

  bool uses_gzip_;
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{nullptr, &curl_slist_free_all};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl_{curl_easy_init(), &curl_easy_cleanup};
};

}  // namespace

std::unique_ptr<Transport> http_transport(const Destination& destination, const std::string& content_type) {
  return std::make_unique<HttpTransport>(destination, content_type);
}

}  // namespace loopscope::delivery
