#pragma once

#include <filesystem>
#include <optional>

#include "agent/core/loop.h"
#include "agent/store/retention.h"

namespace loopscope {

struct Address {
  std::string host;  ///< An IPv6 address has no brackets here.
  int port = 0;

  [[nodiscard]] std::string text() const {
    return (host.find(':') == std::string::npos ? host : '[' + host + ']') + ':' + std::to_string(port);
  }
};

struct DiagnosisOptions {
  Nanos stall_threshold = kDefaultStallThreshold;
  std::optional<Nanos> sample_after;
  std::filesystem::path state_folder;
  Retention retention;
  Nanos trace_threshold = 10ms;
  std::uint32_t trace_rate = 10;
  bool skips_profile = false;
  bool fails_on_stall = false;
  std::string pyroscope_url;
  std::string pyroscope_headers;
  Nanos push_every = 15s;
  ServiceChoice services;

  /// Sampling starts early enough that a stall which only just passes the threshold has a stack.
  [[nodiscard]] Thresholds thresholds() const {
    const Nanos half = stall_threshold / 2;
    return {stall_threshold, sample_after.value_or(half), sample_after.value_or(std::min<Nanos>(half, 10ms)),
            !skips_profile, fails_on_stall};
  }
};

}  // namespace loopscope
