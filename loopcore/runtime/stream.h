#pragma once

#include <uv.h>

#include <functional>
#include <memory>
#include <string>

#include "loopcore/net.h"
#include "loopcore/runtime/owned_handle.h"

namespace loopcore::detail {

/// A TCP or pipe handle, connected or listening. The methods need it open.
class Stream final : public OwnedHandle {
 public:
  static Ref<Stream> create(uv_loop_t& loop, uv_handle_type type);

  uv_stream_t* stream() { return &any_.stream; }
  uv_pipe_t* pipe() { return &any_.pipe; }
  /// Null for a pipe.
  uv_tcp_t* tcp() { return any_.handle.type == UV_TCP ? &any_.tcp : nullptr; }

  /// `start` begins connecting with the request and callback that it is given, and returns libuv's status.
  static Promise<Result<>> connect(const std::function<int(uv_connect_t*, uv_connect_cb)>& start);
  Promise<Result<std::string>> read();
  Promise<Result<>> write(std::string bytes);
  Promise<Result<>> end();

  int listen();
  Promise<Result<net::Socket>> accept();

 private:
  static void on_read(uv_stream_t* stream, ssize_t size, const uv_buf_t* buffer);
  static void on_connection(uv_stream_t* stream, int status);
  void on_closing() override;
  void serve_reader();
  void serve_acceptor();

  union {
    uv_handle_t handle;
    uv_stream_t stream;
    uv_tcp_t tcp;
    uv_pipe_t pipe;
  } any_{};

  Resolver<Result<std::string>> reader_;
  std::string unread_;
  bool is_reading_ = false;
  int read_end_ = 0;  ///< UV_EOF or an error, once nothing more will come.

  Resolver<Result<net::Socket>> acceptor_;
  bool has_connection_ = false;
};

/// For an operation that is over before it began.
template <class Value = void>
Promise<Result<Value>> failed(int status) {
  return Promise<Result<Value>>::resolved(uv_error(status));
}

}  // namespace loopcore::detail
