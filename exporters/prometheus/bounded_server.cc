#include "exporters/prometheus/bounded_server.h"

#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <future>
#include <list>
#include <mutex>

namespace loopscope::prometheus {
namespace {

using Clock = std::chrono::steady_clock;

/// The thread that accepts connections answers one itself only to refuse it.
thread_local bool is_acceptor = false;

/// The limit is applied here, so that it is the latest connection that is refused, and a refusal costs no thread.
class ThreadEach final : public httplib::TaskQueue {
 public:
  void enqueue(std::function<void()> serve) override {
    threads_.remove_if(
        [](const auto& thread) { return thread.wait_for(std::chrono::seconds{0}) == std::future_status::ready; });
    is_acceptor = true;
    if (threads_.size() >= BoundedServer::kMostConnections) return serve();
    threads_.push_back(std::async(std::launch::async, std::move(serve)));
  }
  void shutdown() override { threads_.clear(); }

 private:
  std::list<std::future<void>> threads_;
};

class BoundedStream final : public httplib::Stream {
 public:
  BoundedStream(socket_t socket, const std::atomic<socket_t>& listener) : socket_(socket), listener_(listener) {}

  [[nodiscard]] bool is_too_large() const { return taken_ == request_.size(); }

  [[nodiscard]] bool is_readable() const override { return given_ < taken_ || is_ready_for(POLLIN); }
  [[nodiscard]] bool is_writable() const override { return is_ready_for(POLLOUT); }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  [[nodiscard]] socket_t socket() const override { return socket_; }

  // The library reads a byte at a time.
  ssize_t read(char* into, std::size_t most) override {
    if (given_ == taken_) {
      const ssize_t size = !is_too_large() && is_readable()
                               ? recv(socket_, &request_[taken_], request_.size() - taken_, MSG_DONTWAIT)
                               : -1;
      if (size <= 0) return size;
      taken_ += static_cast<std::size_t>(size);
    }
    const std::size_t size = std::string_view(request_.data(), taken_).copy(into, most, given_);
    given_ += size;
    return static_cast<ssize_t>(size);
  }

  ssize_t write(const char* bytes, std::size_t size) override {
    if (!is_writable()) return -1;
    // Many threads that copy at once would crowd out the one that reads the loops. None waits for its client here.
    static std::mutex sending;
    const std::lock_guard lock(sending);
    return send(socket_, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL);
  }

 private:
  /// In short waits, so that a stuck client does not delay the agent's exit.
  [[nodiscard]] bool is_ready_for(short event) const {
    for (pollfd wanted{socket_, event, 0}; Clock::now() < deadline_ && listener_ != INVALID_SOCKET;) {
      if (poll(&wanted, 1, 250) > 0) return true;
    }
    return false;
  }

  socket_t socket_;
  const std::atomic<socket_t>& listener_;
  Clock::time_point deadline_ = Clock::now() + BoundedServer::kDeadline;
  std::array<char, BoundedServer::kLargestRequest> request_{};
  std::size_t taken_ = 0;
  std::size_t given_ = 0;
};

}  // namespace

BoundedServer::BoundedServer(std::function<void(const char*)> refused) : refused_(std::move(refused)) {
  new_task_queue = [] { return new ThreadEach; };
  // A small body can unpack to any size, and nothing here takes one.
  set_pre_routing_handler([](const httplib::Request& request, httplib::Response& response) {
    if (request.method == "GET" || request.method == "HEAD") return HandlerResponse::Unhandled;
    response.status = 405;
    return HandlerResponse::Handled;
  });
}

bool BoundedServer::process_and_close_socket(socket_t socket) {
  if (is_acceptor) {
    refused_("too many connections to the metrics port are open already");
    constexpr std::string_view kBusy =
        "HTTP/1.1 503 Service Unavailable\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
    send(socket, kBusy.data(), kBusy.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  } else {
    (void)!nice(10);  // On Linux that is of this thread alone. Incidents come before scrapes.
    BoundedStream stream(socket, svr_sock_);
    bool was_closed = false;
    process_request(stream, true, was_closed, nullptr);
    if (stream.is_too_large()) refused_("a request to the metrics port is too large");
  }
  shutdown(socket, SHUT_WR);
  close(socket);
  return true;
}

}  // namespace loopscope::prometheus
