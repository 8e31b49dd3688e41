#pragma once

// Where something is pushed to, and the reading of that from what users have set. Whatever is wrong throws
// std::invalid_argument, with a message that repeats no header or URL.

#include <chrono>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace loopscope::delivery {

using Pairs = std::vector<std::pair<std::string, std::string>>;

/// Or a flag.
struct Variable {
  std::string name;
  std::string value;

  explicit operator bool() const { return !value.empty(); }
  [[nodiscard]] std::string lower() const;
  [[nodiscard]] std::invalid_argument wrong(const std::string& why) const {
    return std::invalid_argument(name + ' ' + why);
  }
};

struct Destination {
  /// It may hold a password, so logs get `shown_endpoint`: its scheme, host and port.
  std::string endpoint;
  std::string shown_endpoint;
  Pairs headers;
  std::chrono::milliseconds timeout{10'000};
  bool uses_gzip = false;
  // What the PEM files hold.
  std::string trusted_certificates;
  std::string client_certificate;
  std::string client_key;

  /// `below` is added to its path.
  void set_url(const Variable& url, const std::string& below, const std::string& examples);
};

Variable variable(const std::string& name);
/// key=value pairs, percent-encoded and joined by commas.
Pairs pairs_in(const Variable& list);
Pairs headers_in(const Variable& list);
/// It sets variables, so it must come before any thread starts.
void lower_proxy_variables();

}  // namespace loopscope::delivery
