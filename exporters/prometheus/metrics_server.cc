#include "exporters/prometheus/metrics_server.h"

#include <system_error>

#include "exporters/prometheus/bounded_server.h"
#include "exporters/prometheus/exposition.h"

namespace loopscope::prometheus {
namespace {

/// The library's default adds SO_REUSEPORT, with which a second agent would silently take half of the scrapes.
void set_socket_options(socket_t socket) {
  const int yes = 1;
  setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
}

}  // namespace

MetricsServer::MetricsServer(const std::string& host, int port, std::function<v1::ListLoopsResponse()> collect,
                             std::function<void(const char*)> refused)
    : server_(std::make_unique<BoundedServer>(std::move(refused))), port_(port) {
  server_->set_socket_options(&set_socket_options);
  server_->Get("/metrics", [collect = std::move(collect)](const httplib::Request&, httplib::Response& response) {
    response.set_content(exposition(collect()), "text/plain; version=0.0.4; charset=utf-8");
  });
  server_->Get("/(healthz|readyz)", [](const httplib::Request&, httplib::Response& response) {
    response.set_content("ok\n", "text/plain");
  });

  errno = 0;
  if (port == 0) port_ = server_->bind_to_any_port(host);
  if (port == 0 ? port_ < 0 : !server_->bind_to_port(host, port)) {
    throw std::system_error(errno != 0 ? errno : EADDRNOTAVAIL, std::generic_category());
  }
  server_->widen_backlog();
  thread_ = std::thread([this] { server_->listen_after_bind(); });
  // stop() does nothing to a server that has not begun to run.
  while (!server_->is_running()) std::this_thread::yield();
}

MetricsServer::~MetricsServer() {
  server_->stop();
  thread_.join();
}

}  // namespace loopscope::prometheus
