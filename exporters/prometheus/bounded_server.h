#pragma once

#include <httplib.h>

#include <chrono>
#include <functional>

namespace loopscope::prometheus {

/// cpp-httplib's server, which by itself has a few threads for all clients and reads a request of any size. This gives
/// each connection a thread, one request, a size limit and a deadline, so that no client can hold up another.
class BoundedServer final : public httplib::Server {
 public:
  static constexpr std::size_t kMostConnections = 128;
  static constexpr std::size_t kLargestRequest = 16 * 1024;
  static constexpr std::chrono::seconds kDeadline{10};

  /// `refused` hears why, on any thread.
  explicit BoundedServer(std::function<void(const char*)> refused);

  /// After binding. The library's own backlog is 5.
  void widen_backlog() { ::listen(svr_sock_, SOMAXCONN); }

 private:
  bool process_and_close_socket(socket_t socket) override;

  std::function<void(const char*)> refused_;
};

}  // namespace loopscope::prometheus
