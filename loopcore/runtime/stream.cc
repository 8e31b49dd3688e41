#include "loopcore/runtime/stream.h"

#include <array>

namespace loopcore::detail {
namespace {

constexpr std::size_t kReadSize = 64 * 1024;

/// A libuv request, which owns itself from when it starts until its callback.
template <class UvRequest>
struct Request {
  UvRequest request{};
  Resolver<Result<>> resolver;
  std::string bytes;

  template <class Start>
  static Promise<Result<>> start(Start start, std::string bytes = {}) {
    auto self = std::make_unique<Request>();
    self->request.data = self.get();
    self->bytes = std::move(bytes);
    Promise<Result<>> promise = self->resolver.promise();
    if (const int status = start(*self, &on_done); status != 0) return failed(status);
    [[maybe_unused]] const Request* owned_by_request = self.release();
    return promise;
  }

  static void on_done(UvRequest* done, int status) {
    const std::unique_ptr<Request> self(static_cast<Request*>(done->data));
    uv_loop_t* loop = done->handle->loop;
    Core::of(loop).dispatcher.dispatch({}, [&] { self->resolver.resolve(uv_error(status)); });
    uv_update_time(loop);  // This may be the pending phase, just before libuv works out how long to wait.
  }
};

/// One for all of a thread's streams, since on_read takes the bytes out at once.
void lend_buffer(uv_handle_t* /*handle*/, std::size_t /*suggested*/, uv_buf_t* buffer) {
  thread_local const auto memory = std::make_unique<std::array<char, kReadSize>>();
  *buffer = {memory->data(), memory->size()};
}

}  // namespace

Ref<Stream> Stream::create(uv_loop_t& loop, uv_handle_type type) {
  auto stream = make_ref<Stream>();
  if (type == UV_TCP) {
    uv_tcp_init(&loop, &stream->any_.tcp);
    uv_tcp_nodelay(&stream->any_.tcp, 1);
  } else {
    uv_pipe_init(&loop, &stream->any_.pipe, 0);
  }
  stream->opened(&stream->any_);
  return stream;
}

void Stream::on_closing() {
  reader_.resolve(uv_error(UV_ECANCELED));
  acceptor_.resolve(uv_error(UV_ECANCELED));
}

Promise<Result<>> Stream::connect(const std::function<int(uv_connect_t*, uv_connect_cb)>& start) {
  return Request<uv_connect_t>::start([&](auto& self, uv_connect_cb on_done) { return start(&self.request, on_done); });
}

// ---- Reading goes on between reads, since stopping and starting costs a system call. It stops when enough is unread.

Promise<Result<std::string>> Stream::read() {
  if (reader_) return failed<std::string>(UV_EALREADY);
  Promise<Result<std::string>> promise = reader_.promise();
  if (!is_reading_ && read_end_ == 0) {
    read_end_ = uv_read_start(stream(), &lend_buffer, &on_read);
    is_reading_ = read_end_ == 0;
  }
  serve_reader();
  return promise;
}

void Stream::on_read(uv_stream_t* stream, ssize_t size, const uv_buf_t* buffer) {
  if (size == 0) return;
  auto& self = self_of<Stream>(stream);
  self.core().dispatcher.dispatch({}, [&] {
    if (size > 0) {
      self.unread_.append(buffer->base, static_cast<std::size_t>(size));
    } else {
      self.read_end_ = static_cast<int>(size);
    }
    self.serve_reader();
    if (self.read_end_ != 0 || self.unread_.size() >= kReadSize) {
      uv_read_stop(stream);
      self.is_reading_ = false;
    }
  });
}

void Stream::serve_reader() {
  if (!reader_) return;
  if (!unread_.empty() || read_end_ == UV_EOF) {
    reader_.resolve(std::exchange(unread_, {}));
  } else if (read_end_ != 0) {
    reader_.resolve(uv_error(read_end_));
  }
}

// ---- Writing

Promise<Result<>> Stream::write(std::string bytes) {
  // libuv refuses this while earlier writes are queued, so the order holds.
  const uv_buf_t whole{bytes.data(), bytes.size()};
  const int taken = uv_try_write(stream(), &whole, 1);
  if (taken < 0 && taken != UV_EAGAIN) return failed(taken);
  const auto sent = static_cast<std::size_t>(std::max(taken, 0));
  if (taken >= 0 && sent == bytes.size()) return Promise<Result<>>::resolved();

  return Request<uv_write_t>::start(
      [&](auto& self, uv_write_cb on_done) {
        const uv_buf_t rest{self.bytes.data() + sent, self.bytes.size() - sent};
        return uv_write(&self.request, stream(), &rest, 1, on_done);
      },
      std::move(bytes));
}

Promise<Result<>> Stream::end() {
  return Request<uv_shutdown_t>::start(
      [&](auto& self, uv_shutdown_cb on_done) { return uv_shutdown(&self.request, stream(), on_done); });
}

// ---- Listening. libuv takes no further connection from the kernel until the one that it announced is accepted.

int Stream::listen() { return uv_listen(stream(), SOMAXCONN, &on_connection); }

Promise<Result<net::Socket>> Stream::accept() {
  if (acceptor_) return failed<net::Socket>(UV_EALREADY);
  Promise<Result<net::Socket>> promise = acceptor_.promise();
  serve_acceptor();
  return promise;
}

void Stream::on_connection(uv_stream_t* stream, int status) {
  auto& self = self_of<Stream>(stream);
  self.core().dispatcher.dispatch({}, [&] {
    if (status != 0) return self.acceptor_.resolve(uv_error(status));
    self.has_connection_ = true;
    self.serve_acceptor();
  });
}

void Stream::serve_acceptor() {
  if (!acceptor_ || !std::exchange(has_connection_, false)) return;
  const Ref<Stream> accepted = create(*any_.handle.loop, any_.handle.type);
  net::Socket socket(accepted);
  if (const int status = uv_accept(stream(), accepted->stream()); status != 0)
    return acceptor_.resolve(uv_error(status));
  acceptor_.resolve(std::move(socket));
}

}  // namespace loopcore::detail
