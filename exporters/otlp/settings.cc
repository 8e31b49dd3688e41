#include "exporters/otlp/settings.h"

#include <absl/strings/numbers.h>
#include <fmt/format.h>
#include <openssl/pem.h>

#include <cstring>
#include <fstream>
#include <memory>
#include <sstream>

namespace loopscope::otlp {
namespace {

using namespace delivery;

/// The one for traces wins over the one for every signal.
Variable option(const std::string& name) {
  const Variable specific = variable("OTEL_EXPORTER_OTLP_TRACES_" + name);
  return specific ? specific : variable("OTEL_EXPORTER_OTLP_" + name);
}

void set_endpoint(Variable endpoint, bool is_insecure, Settings& settings) {
  if (settings.is_grpc && endpoint.value.find("://") == std::string::npos)
    endpoint.value.insert(0, is_insecure ? "http://" : "https://");
  settings.set_url(endpoint, endpoint.name == "OTEL_EXPORTER_OTLP_ENDPOINT" ? "v1/traces" : "",
                   "http://localhost:4318 or https://example.com/otlp");
  settings.uses_tls = settings.shown_endpoint.starts_with("https:");
  if (settings.is_grpc) settings.endpoint = settings.shown_endpoint.substr(settings.shown_endpoint.find("://") + 3);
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
