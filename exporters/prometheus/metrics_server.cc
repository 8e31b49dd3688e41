#include "exporters/prometheus/metrics_server.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <system_error>

#include "exporters/prometheus/bounded_server.h"
#include "exporters/prometheus/shared_scrape.h"

namespace loopscope::prometheus {
namespace {

/// The library's default adds SO_REUSEPORT, with which a second agent would silently take half of the scrapes.
void set_socket_options(socket_t socket) {
  const int yes = 1;
  setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
}

bool accepts_gzip(const httplib::Request& request) {
  const std::string offers =
      absl::StrReplaceAll(absl::AsciiStrToLower(request.get_header_value("Accept-Encoding")), {{" ", ""}});
  return std::ranges::any_of(std::vector<std::string>(absl::StrSplit(offers, ',')), [](const std::string& offer) {
    double weight = 0;
    return offer == "gzip" ||
           (offer.starts_with("gzip;q=") && absl::SimpleAtod(offer.substr(7), &weight) && weight > 0);
  });
}

/// The library would copy a plain body, and pack it with Brotli if it may, which takes 25 times as long as gzip.
void answer(httplib::Response& response, std::shared_ptr<const Body> body, const char* type) {
  std::size_t size = 0;
  for (const std::string& part : *body) size += part.size();
  response.set_content_provider(size, type,
                                [body = std::move(body)](std::size_t from, std::size_t most, httplib::DataSink& sink) {
                                  for (const std::string& part : *body) {
                                    if (from < part.size())
                                      return sink.write(part.data() + from, std::min(most, part.size() - from));
                                    from -= part.size();
                                  }
                                  return false;
                                });
}

}  // namespace

MetricsServer::MetricsServer(const std::string& host, int port, std::function<v1::ListLoopsResponse()> collect,
                             std::function<void(std::chrono::nanoseconds)> timed,
                             std::function<void(const char*)> refused)
    : server_(std::make_unique<BoundedServer>(std::move(refused))), port_(port) {
  server_->set_socket_options(&set_socket_options);
  server_->Get("/metrics", [scrape = std::make_shared<SharedScrape>(std::move(collect)), timed = std::move(timed)](
                               const httplib::Request& request, httplib::Response& response) {
    const auto start = std::chrono::steady_clock::now();
    const bool as_gzip = accepts_gzip(request);
    if (as_gzip) response.set_header("Content-Encoding", "gzip");
    response.set_header("Vary", "Accept-Encoding");
    answer(response, scrape->take(as_gzip), "text/plain; version=0.0.4; charset=utf-8");
    timed(std::chrono::steady_clock::now() - start);
  });
  server_->Get("/(healthz|readyz)", [](const httplib::Request&, httplib::Response& response) {
    answer(response, std::make_shared<const Body>(Body{"ok\n"}), "text/plain");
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
