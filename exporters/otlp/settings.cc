#include "exporters/otlp/settings.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <curl/curl.h>
#include <fmt/format.h>
#include <google/protobuf/stubs/common.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <memory>
#include <sstream>

namespace loopscope::otlp {
namespace {

struct Variable {
  std::string name;
  std::string value;

  explicit operator bool() const { return !value.empty(); }
  [[nodiscard]] std::string lower() const { return absl::AsciiStrToLower(value); }
  [[nodiscard]] std::invalid_argument wrong(std::string_view why) const {
    return std::invalid_argument(fmt::format("{} {}", name, why));
  }
};

Variable variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return {name, std::string(absl::StripAsciiWhitespace(value == nullptr ? "" : value))};
}

/// The one for traces wins over the one for every signal.
Variable option(const std::string& name) {
  const Variable specific = variable("OTEL_EXPORTER_OTLP_TRACES_" + name);
  return specific ? specific : variable("OTEL_EXPORTER_OTLP_" + name);
}

std::string percent_decoded(absl::string_view text) {
  const std::string trimmed(absl::StripAsciiWhitespace(text));
  int size = 0;
  const std::unique_ptr<char, decltype(&curl_free)> decoded(curl_easy_unescape(nullptr, trimmed.c_str(), 0, &size),
                                                            &curl_free);
  return {decoded.get(), static_cast<std::size_t>(size)};
}

Pairs pairs_in(const Variable& list) {
  Pairs pairs;
  for (const absl::string_view entry : absl::StrSplit(list.value, ',', absl::SkipWhitespace())) {
    const std::size_t equals = entry.find('=');
    if (equals != absl::string_view::npos)
      pairs.emplace_back(percent_decoded(entry.substr(0, equals)), percent_decoded(entry.substr(equals + 1)));
    if (equals == absl::string_view::npos || pairs.back().first.empty() ||
        !google::protobuf::internal::IsStructurallyValidUTF8(pairs.back().first + pairs.back().second)) {
      throw list.wrong(fmt::format("must be key=value pairs joined by commas, and entry {} is not",
                                   pairs.size() + (equals == absl::string_view::npos ? 1 : 0)));
    }
  }
  return pairs;
}

Pairs headers_in(const Variable& list) {
  Pairs headers = pairs_in(list);
  for (auto& [name, value] : headers) {
    absl::AsciiStrToLower(&name);
    const bool is_name =
        std::ranges::all_of(name, [](char c) { return absl::ascii_isalnum(c) || std::strchr("-_.", c) != nullptr; });
    if (!is_name || !std::ranges::all_of(value, absl::ascii_isprint))
      throw list.wrong("has a character that no header may have; are there quotes around it?");
  }
  return headers;
}

void set_endpoint(const Variable& endpoint, Settings& settings) {
  const bool has_scheme = endpoint.value.find("://") != std::string::npos;
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> url(curl_url(), &curl_url_cleanup);
  const auto part = [&url](CURLUPart which, unsigned flags = 0) {
    char* text = nullptr;
    curl_url_get(url.get(), which, &text, flags);
    const std::unique_ptr<char, decltype(&curl_free)> owned(text, &curl_free);
    return std::string(text == nullptr ? "" : text);
  };
  const std::string assumed_scheme = has_scheme || !settings.is_grpc        ? ""
                                     : option("INSECURE").lower() == "true" ? "http://"
                                                                            : "https://";
  if (curl_url_set(url.get(), CURLUPART_URL, (assumed_scheme + endpoint.value).c_str(), 0) != CURLUE_OK ||
      (part(CURLUPART_SCHEME) != "http" && part(CURLUPART_SCHEME) != "https")) {
    throw endpoint.wrong("is not a URL such as http://localhost:4318 or https://example.com/otlp");
  }
  settings.uses_tls = part(CURLUPART_SCHEME) == "https";
  const std::string host = part(CURLUPART_HOST) + ":" + part(CURLUPART_PORT, CURLU_DEFAULT_PORT);
  settings.shown_endpoint = part(CURLUPART_SCHEME) + "://" + host;
  if (endpoint.name == "OTEL_EXPORTER_OTLP_ENDPOINT") {
    const std::string path = part(CURLUPART_PATH);
    curl_url_set(url.get(), CURLUPART_PATH, (path + (path.ends_with('/') ? "v1/traces" : "/v1/traces")).c_str(), 0);
  }
  settings.endpoint = settings.is_grpc ? host : part(CURLUPART_URL);
}

std::string pem_in(const Variable& path) { return path ? read_pem_file(path.name, path.value) : ""; }

}  // namespace

std::string read_pem_file(const std::string& setting, const std::string& path) {
  const std::ifstream file(path);
  if (!file) throw std::invalid_argument(fmt::format("{}: cannot read {:?}: {}", setting, path, std::strerror(errno)));
  std::ostringstream text;
  text << file.rdbuf();
  const std::size_t start = text.str().find("-----BEGIN");
  if (start == std::string::npos) throw std::invalid_argument(fmt::format("{}: {:?} is not a PEM file", setting, path));
  return text.str().substr(start);
}

std::optional<Settings> settings_from_environment() {
  const Variable endpoint = option("ENDPOINT");
  if (!endpoint || variable("OTEL_SDK_DISABLED").lower() == "true" ||
      variable("OTEL_TRACES_EXPORTER").lower() == "none")
    return std::nullopt;

  Settings settings;
  const Variable protocol = option("PROTOCOL");
  settings.is_grpc = protocol.lower() == "grpc";
  if (protocol && !settings.is_grpc && protocol.lower() != "http/protobuf")
    throw protocol.wrong("must be grpc or http/protobuf");
  set_endpoint(endpoint, settings);
  settings.headers = headers_in(option("HEADERS"));
  if (const Variable timeout = option("TIMEOUT")) {
    int ms = 0;
    if (!absl::SimpleAtoi(timeout.value, &ms) || ms < 0) throw timeout.wrong("must be a number of milliseconds");
    settings.timeout = ms == 0 ? std::chrono::hours{24} : std::chrono::milliseconds{ms};
  }
  const Variable compression = option("COMPRESSION");
  settings.uses_gzip = compression.lower() == "gzip";
  if (compression && !settings.uses_gzip && compression.lower() != "none")
    throw compression.wrong("must be gzip or none");
  settings.trusted_certificates = pem_in(option("CERTIFICATE"));
  settings.client_certificate = pem_in(option("CLIENT_CERTIFICATE"));
  settings.client_key = pem_in(option("CLIENT_KEY"));
  if (settings.client_key.empty() != settings.client_certificate.empty()) {
    throw std::invalid_argument(
        "OTEL_EXPORTER_OTLP_CLIENT_KEY and OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE must be set together");
  }
  settings.resource_attributes = pairs_in(variable("OTEL_RESOURCE_ATTRIBUTES"));
  return settings;
}

}  // namespace loopscope::otlp
