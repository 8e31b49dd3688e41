#include "loopcore/net.h"

#include <sys/un.h>

#include <array>

#include "loopcore/dns.h"
#include "loopcore/runtime/stream.h"

namespace loopcore::net {
namespace {

using detail::failed;
using detail::Ref;
using detail::Stream;

union SocketAddress {
  sockaddr any;
  sockaddr_in v4;
  sockaddr_in6 v6;
};

std::optional<SocketAddress> numeric(const std::string& host, std::uint16_t port) {
  SocketAddress address{};
  if (uv_ip4_addr(host.c_str(), port, &address.v4) == 0 || uv_ip6_addr(host.c_str(), port, &address.v6) == 0)
    return address;
  return std::nullopt;
}

Promise<Result<std::vector<std::string>>> addresses_of(Loop& loop, const std::string& host) {
  if (numeric(host, 0)) return Promise<Result<std::vector<std::string>>>::resolved(std::vector{host});
  return dns::lookup(loop, host);
}

Result<Address> address_of(Stream* stream, int (*ask)(const uv_tcp_t*, sockaddr*, int*)) {
  if (stream == nullptr) return uv_error(UV_EBADF);
  if (stream->tcp() == nullptr) return uv_error(UV_EAFNOSUPPORT);
  SocketAddress address{};
  int size = sizeof address;
  if (const int status = ask(stream->tcp(), &address.any, &size); status != 0) return uv_error(status);
  std::array<char, INET6_ADDRSTRLEN> host{};
  uv_ip_name(&address.any, host.data(), host.size());
  return Address{host.data(), ntohs(address.any.sa_family == AF_INET ? address.v4.sin_port : address.v6.sin6_port)};
}

/// libuv would silently cut a longer one, and so use another file.
int check_pipe_path(const std::string& path) {
  if (path.empty() || path.find('\0') != std::string::npos) return UV_EINVAL;
  return path.size() < sizeof(sockaddr_un::sun_path) ? 0 : UV_ENAMETOOLONG;
}

Result<Server> listen_on(const Ref<Stream>& stream, int bind_status) {
  Server server(stream);
  if (const int status = bind_status != 0 ? bind_status : stream->listen(); status != 0) return uv_error(status);
  return server;
}

Promise<Result<Socket>> once_connected(Socket socket, Promise<Result<>> connecting) {
  const Result<> connected = co_await connecting;
  if (!connected) co_return connected.error();
  co_return std::move(socket);
}

Promise<Result<Socket>> connect_to(Loop& loop, SocketAddress address) {
  const auto stream = Stream::create(loop.core().loop, UV_TCP);
  return once_connected(Socket(stream), Stream::connect([&](uv_connect_t* request, uv_connect_cb on_done) {
                          return uv_tcp_connect(request, stream->tcp(), &address.any, on_done);
                        }));
}

}  // namespace

Endpoint::Endpoint(const Ref<Stream>& stream) : Handle(stream) {}

Stream* Endpoint::stream() const {
  auto* stream = static_cast<Stream*>(state_.get());
  return stream != nullptr && stream->is_open() ? stream : nullptr;
}

void Endpoint::close(Callback<> on_closed) {
  if (stream() != nullptr) stream()->close(std::move(on_closed));
}

Result<Address> Endpoint::local_address() const { return address_of(stream(), &uv_tcp_getsockname); }
Result<Address> Socket::peer_address() const { return address_of(stream(), &uv_tcp_getpeername); }

Promise<Result<std::string>> Socket::read() {
  return stream() != nullptr ? stream()->read() : failed<std::string>(UV_EBADF);
}
Promise<Result<>> Socket::write(std::string bytes) {
  return stream() != nullptr ? stream()->write(std::move(bytes)) : failed(UV_EBADF);
}
Promise<Result<>> Socket::end() { return stream() != nullptr ? stream()->end() : failed(UV_EBADF); }
std::size_t Socket::unsent_bytes() const {
  return stream() != nullptr ? uv_stream_get_write_queue_size(stream()->stream()) : 0;
}
Promise<Result<Socket>> Server::accept() { return stream() != nullptr ? stream()->accept() : failed<Socket>(UV_EBADF); }

Promise<Result<Server>> listen(Loop& loop, std::string host, std::uint16_t port) {
  auto hosts = co_await addresses_of(loop, host);
  if (!hosts) co_return hosts.error();
  const SocketAddress address = numeric(hosts->front(), port).value();
  const auto stream = Stream::create(loop.core().loop, UV_TCP);
  co_return listen_on(stream, uv_tcp_bind(stream->tcp(), &address.any, 0));
}

Promise<Result<Socket>> connect(Loop& loop, std::string host, std::uint16_t port) {
  auto hosts = co_await addresses_of(loop, host);
  if (!hosts) co_return hosts.error();
  std::error_code first_error;
  for (const std::string& each : *hosts) {
    const SocketAddress address = numeric(each, port).value();
    Result<Socket> socket = co_await connect_to(loop, address);
    if (socket) co_return std::move(socket);
    if (!first_error) first_error = socket.error();
  }
  co_return first_error;
}

Promise<Result<Server>> listen_pipe(Loop& loop, const std::string& path) {
  if (const int status = check_pipe_path(path); status != 0) return failed<Server>(status);
  const auto stream = Stream::create(loop.core().loop, UV_NAMED_PIPE);
  return Promise<Result<Server>>::resolved(listen_on(stream, uv_pipe_bind(stream->pipe(), path.c_str())));
}

Promise<Result<Socket>> connect_pipe(Loop& loop, const std::string& path) {
  if (const int status = check_pipe_path(path); status != 0) return failed<Socket>(status);
  const auto stream = Stream::create(loop.core().loop, UV_NAMED_PIPE);
  return once_connected(Socket(stream), Stream::connect([&](uv_connect_t* request, uv_connect_cb on_done) {
                          uv_pipe_connect(request, stream->pipe(), path.c_str(), on_done);
                          return 0;
                        }));
}

Result<Socket> open_pipe(Loop& loop, int descriptor) {
  // libuv would abort on a file, which epoll cannot watch.
  const uv_handle_type type = uv_guess_handle(descriptor);
  if (type != UV_NAMED_PIPE && type != UV_TCP && type != UV_TTY) return uv_error(UV_EINVAL);
  const auto stream = Stream::create(loop.core().loop, UV_NAMED_PIPE);
  Socket socket(stream);
  if (const int status = uv_pipe_open(stream->pipe(), descriptor); status != 0) return uv_error(status);
  return socket;
}

}  // namespace loopcore::net
