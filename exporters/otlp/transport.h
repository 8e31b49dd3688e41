#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "exporters/otlp/settings.h"
#include "otlp/trace.pb.h"

namespace loopscope::otlp {

struct Outcome {
  /// Empty on success. It never holds the server's own words, which could repeat a credential.
  std::string problem{};
  bool is_retryable = false;
  std::optional<std::chrono::milliseconds> retry_after{};
  ExportResponse response{};
};

class Transport {
 public:
  virtual ~Transport() = default;
  /// Asks `should_give_up` now and then while it waits.
  virtual Outcome send(const ExportRequest& request, const std::function<bool()>& should_give_up) = 0;
};

std::unique_ptr<Transport> http_transport(const Settings& settings);
std::unique_ptr<Transport> grpc_transport(const Settings& settings);

}  // namespace loopscope::otlp
