#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "agent/model/fleet.h"
#include "agent/store/incident_store.h"

namespace loopscope {

/// Serves proto/loopscope/v1 over gRPC, with reflection and health checks.
class ApiServer {
 public:
  /// `tcp_address` is HOST:PORT. Throws, with a message for the user.
  ApiServer(Fleet& fleet, IncidentStore& store, const std::filesystem::path& socket,
            const std::optional<std::string>& tcp_address);
  ApiServer(const ApiServer&) = delete;
  ApiServer& operator=(const ApiServer&) = delete;
  ~ApiServer();

  [[nodiscard]] int tcp_port() const { return tcp_port_; }

 private:
  struct Running;  // Keeps gRPC's headers out of this one.
  std::unique_ptr<Running> running_;
  int tcp_port_ = 0;
};

}  // namespace loopscope
