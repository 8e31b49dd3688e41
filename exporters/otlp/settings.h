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

/// From the standard OTEL_* variables. Empty if they name no endpoint. Throws std::invalid_argument, with a message
/// that never repeats a header or a URL.
std::optional<Settings> settings_from_environment();

/// Throws std::invalid_argument, with a message that begins with `setting`.
std::string read_pem_file(const std::string& setting, const std::string& path);

}  // namespace loopscope::otlp
