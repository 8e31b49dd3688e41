#include "exporters/otlp/settings.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <curl/curl.h>
#include <fmt/format.h>
#include <openssl/pem.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <memory>
#include <sstream>

#include "wording/wording.h"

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
    if (equals == absl::string_view::npos || pairs.back().first.empty() || !wording::is_utf8(pairs.back().first) ||
        !wording::is_utf8(pairs.back().second)) {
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

void set_endpoint(const Variable& endpoint, bool is_insecure, Settings& settings) {
  const bool has_scheme = endpoint.value.find("://") != std::string::npos;
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> url(curl_url(), &curl_url_cleanup);
  const auto part = [&url](CURLUPart which, unsigned flags = 0) {
    char* text = nullptr;
    curl_url_get(url.get(), which, &text, flags);
    const std::unique_ptr<char, decltype(&curl_free)> owned(text, &curl_free);
    return std::string(text == nullptr ? "" : text);
  };
  const std::string assumed_scheme = has_scheme || !settings.is_grpc ? "" : is_insecure ? "http://" : "https://";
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

/// `read` is OpenSSL's reader of what the file should hold.
template <class Object>
std::string pem_in(const Variable& path, Object* (*read)(BIO*, Object**, pem_password_cb*, void*),
                   void (*release)(Object*)) {
  if (!path) return "";
  std::string text = read_pem_file(path.name, path.value);
  const std::unique_ptr<BIO, decltype(&BIO_free)> input(BIO_new_mem_buf(text.c_str(), -1), &BIO_free);
  const std::unique_ptr<Object, void (*)(Object*)> object(
      read(
          input.get(), nullptr, [](char*, int, int, void*) { return 0; }, nullptr),
      release);
  if (!object) throw path.wrong("names a file whose PEM is damaged, encrypted or of another kind");
  return text;
}

void set_tls_files(Settings& settings) {
  settings.trusted_certificates = pem_in(option("CERTIFICATE"), &PEM_read_bio_X509, &X509_free);
  settings.client_certificate = pem_in(option("CLIENT_CERTIFICATE"), &PEM_read_bio_X509, &X509_free);
  settings.client_key = pem_in(option("CLIENT_KEY"), &PEM_read_bio_PrivateKey, &EVP_PKEY_free);
  if (settings.client_key.empty() != settings.client_certificate.empty()) {
    throw std::invalid_argument(
        "OTEL_EXPORTER_OTLP_CLIENT_KEY and OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE must be set together");
  }
}

/// Whether it is `yes`. Any value but that and `no` is wrong.
bool is_chosen(const Variable& choice, std::string_view yes, std::string_view no) {
  if (choice.lower() != yes && choice.lower() != no) throw choice.wrong(fmt::format("must be {} or {}", yes, no));
  return choice.lower() == yes;
}

std::chrono::milliseconds timeout_in(const Variable& timeout) {
  int ms = 0;
  if (!absl::SimpleAtoi(timeout.value, &ms) || ms < 0) throw timeout.wrong("must be a number of milliseconds");
  return ms == 0 ? std::chrono::hours{24} : std::chrono::milliseconds{ms};
}

/// gRPC reads these in lower case alone, and so does libcurl with the first.
void lower_proxy_variables() {
  for (const char* name : {"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"}) {
    if (const Variable upper = variable(name)) setenv(absl::AsciiStrToLower(name).c_str(), upper.value.c_str(), 0);
  }
}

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

Configuration configure_from_environment() {
  const Variable endpoint = option("ENDPOINT");
  if (!endpoint || variable("OTEL_SDK_DISABLED").lower() == "true" ||
      variable("OTEL_TRACES_EXPORTER").lower() == "none") {
    return {};
  }
  lower_proxy_variables();

  Configuration configuration;
  const auto take = [&configuration](const Variable& given, auto& target, auto parse) {
    try {
      if (given) target = parse(given);
      return static_cast<bool>(given);
    } catch (const std::invalid_argument& error) {
      configuration.problems.push_back(fmt::format("{}; it is ignored", error.what()));
      return false;
    }
  };
  const auto take_option = [&take](const std::string& name, auto& target, auto parse) {
    if (!take(variable("OTEL_EXPORTER_OTLP_TRACES_" + name), target, parse)) {
      take(variable("OTEL_EXPORTER_OTLP_" + name), target, parse);
    }
  };
  Settings settings;
  bool is_insecure = false;
  take_option("PROTOCOL", settings.is_grpc, [](const Variable& it) { return is_chosen(it, "grpc", "http/protobuf"); });
  take_option("COMPRESSION", settings.uses_gzip, [](const Variable& it) { return is_chosen(it, "gzip", "none"); });
  take_option("INSECURE", is_insecure, [](const Variable& it) { return is_chosen(it, "true", "false"); });
  take_option("TIMEOUT", settings.timeout, &timeout_in);
  take_option("HEADERS", settings.headers, &headers_in);
  take(variable("OTEL_RESOURCE_ATTRIBUTES"), settings.resource_attributes, &pairs_in);
  try {
    set_endpoint(endpoint, is_insecure, settings);
    set_tls_files(settings);
    configuration.settings = std::move(settings);
  } catch (const std::invalid_argument& error) {
    configuration.problems.push_back(fmt::format("{}; traces are not exported", error.what()));
  }
  return configuration;
}

}  // namespace loopscope::otlp
