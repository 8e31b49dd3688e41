#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "agent/api/span_feed.h"
#include "agent/api/stack_feed.h"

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
  std::function<v1::ListLoopsResponse(const LoopFilter&)> list_loops;
  std::function<void(const Refusal&)> refused;
  // IncidentDatabase and IncidentStore say what these do and throw.
  std::function<v1::ListIncidentsResponse(const v1::ListIncidentsRequest&)> list_incidents;
  std::function<v1::Incident(const std::string& id)> get_incident;
  std::function<v1::ListIncidentsResponse(std::int64_t& revision, const std::string& service_name)> changed_since;
  std::function<bool(std::uint64_t& seen, Nanos patience)> wait_for_writes;
};

/// Serves proto/loopscope/v1 over gRPC, with reflection and health checks.
class ApiServer {
 public:
  /// Throws, with a message for the user.
  ApiServer(ApiSources sources, const std::filesystem::path& socket, const std::optional<TcpListener>& tcp);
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
