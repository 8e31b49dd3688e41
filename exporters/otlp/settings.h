#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace loopscope::otlp {

using Pairs = std::vector<std::pair<std::string, std::string>>;

struct Settings {
  bool is_grpc = false;
  /// A URL for HTTP, and HOST:PORT for gRPC. The URL may hold a password, so logs get `shown_endpoint`.
  std::string endpoint;
  std::string shown_endpoint;
  bool uses_tls = false;
  Pairs headers;
  std::chrono::milliseconds timeout{10'000};
  bool uses_gzip = false;
  // What the PEM files hold.
  std::string trusted_certificates;
  std::string client_certificate;
  std::string client_key;
  Pairs resource_attributes;
};

struct Configuration {
  std::optional<Settings> settings;   ///< Empty if nothing is to be exported.
  std::vector<std::string> problems;  ///< With what is done about each. None repeats a header or a URL.
};

/// From the standard OTEL_* variables. As their specification says, a bad one is ignored, except that a bad endpoint or
/// TLS setting turns export off. It sets variables too, so it must come before any thread starts.
Configuration configure_from_environment();

/// Throws std::invalid_argument, with a message that begins with `setting`.
std::string read_pem_file(const std::string& setting, const std::string& path);

}  // namespace loopscope::otlp
