#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "loopscope/v1/service.pb.h"

namespace loopscope::prometheus {

class BoundedServer;

/// Serves /metrics, /healthz and /readyz on one address.
class MetricsServer {
 public:
  /// Port 0 takes any free one. Throws std::system_error if the address cannot be had.
  MetricsServer(const std::string& host, int port, std::function<v1::ListLoopsResponse()> collect,
                std::function<void(std::chrono::nanoseconds)> timed, std::function<void(const char* why)> refused);
  MetricsServer(const MetricsServer&) = delete;
  MetricsServer& operator=(const MetricsServer&) = delete;
  ~MetricsServer();

  [[nodiscard]] int port() const { return port_; }

 private:
  std::unique_ptr<BoundedServer> server_;
  int port_;
  std::thread thread_;
};

}  // namespace loopscope::prometheus
