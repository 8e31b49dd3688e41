#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "exporters/delivery/destination.h"

namespace loopscope::delivery {

struct Outcome {
  /// Empty on success. It never holds the server's own words, which could repeat a credential.
  std::string problem{};
  bool is_retryable = false;
  std::optional<std::chrono::milliseconds> retry_after{};
  std::string response{};
};

class Transport {
 public:
  virtual ~Transport() = default;
  /// Asks `should_give_up` now and then while it waits.
  virtual Outcome send(const std::string& request, const std::function<bool()>& should_give_up) = 0;
};

std::unique_ptr<Transport> http_transport(const Destination& destination, const std::string& content_type);

}  // namespace loopscope::delivery
