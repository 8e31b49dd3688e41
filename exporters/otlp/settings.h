#pragma once

#include <optional>

#include "exporters/delivery/destination.h"

namespace loopscope::otlp {

using delivery::Pairs;

/// For gRPC, its endpoint is HOST:PORT.
struct Settings : delivery::Destination {
  bool is_grpc = false;
  bool uses_tls = false;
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
