#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "agent/api/span_feed.h"
#include "agent/api/stack_feed.h"
#include "agent/store/incident_store.h"
#include "agent/store/profile_store.h"

namespace loopscope {

struct TcpListener {
  std::string address;  ///< HOST:PORT.
  // As PEM. With these, it speaks TLS and serves only clients that the authority vouches for.
  std::string certificate{};
  std::string key{};
  std::string client_authority{};
};

/// Where the answers come from. Each is called on any of gRPC's threads.
struct ApiSources {
  SpanFeed& spans;
  StackFeed& stacks;
  IncidentStore& store;
  ProfileStore& profiles;
  std::function<v1::ListLoopsResponse(const LoopFilter&)> list_loops;
  std::function<void(const Refusal&)> refused;
};

/// Serves proto/loopscope/v1 over gRPC, with reflection and health checks.
class ApiServer {
 public:
  /// Throws, with a message for the user.
  ApiServer(ApiSources sources, const std::filesystem::path& socket, const std::optional<TcpListener>& tcp);
  ~ApiServer();

  [[nodiscard]] int tcp_port() const { return tcp_port_; }

 private:
  struct Running;  // Keeps gRPC's headers out of this one.
  std::unique_ptr<Running> running_;
  int tcp_port_ = 0;
};

}  // namespace loopscope
