#pragma once

// TCP, Unix sockets and pipes. Failures are values. Closing or destroying a socket or server ends what is waiting on it
// with std::errc::operation_canceled, and is safe anywhere on the loop's thread.

#include <cstddef>
#include <cstdint>
#include <string>

#include "loopcore/loop.h"
#include "loopcore/result.h"

namespace loopcore::detail {
class Stream;
}

namespace loopcore::net {

struct Address {
  std::string host;
  std::uint16_t port = 0;
};

/// What sockets and servers share.
class Endpoint : private Handle {
 public:
  Endpoint() = default;
  explicit Endpoint(const detail::Ref<detail::Stream>& stream);

  using Handle::ref;
  using Handle::unref;

  /// Drops what is unsent. `on_closed` runs in the close phase, unless it was closed already.
  void close(Callback<> on_closed = {});
  /// TCP only.
  [[nodiscard]] Result<Address> local_address() const;

 protected:
  /// Null once it is closed.
  [[nodiscard]] detail::Stream* stream() const;
};

class Socket : public Endpoint {
 public:
  using Endpoint::Endpoint;

  /// The next bytes, and none once the peer has finished. One read may wait at a time.
  /// At most 128 KiB are taken from the kernel ahead of the reader, so a slow reader slows its peer.
  Promise<Result<std::string>> read();

  /// Settles once the kernel has taken all of it, so a writer that awaits this goes at its peer's pace.
  /// Writes that are not awaited queue up in order.
  Promise<Result<>> write(std::string bytes);
  [[nodiscard]] std::size_t unsent_bytes() const;

  /// Sends what is queued, then tells the peer that nothing follows. Reading goes on.
  Promise<Result<>> end();

  /// TCP only.
  [[nodiscard]] Result<Address> peer_address() const;
};

class Server : public Endpoint {
 public:
  using Endpoint::Endpoint;

  /// Until this is called, connections wait in the kernel's backlog. One accept may wait at a time.
  Promise<Result<Socket>> accept();
};

/// Port 0 takes any free one. TCP sockets send at once, without Nagle's delay.
Promise<Result<Server>> listen(Loop& loop, std::string host, std::uint16_t port);
/// Tries each of the host's addresses in turn.
Promise<Result<Socket>> connect(Loop& loop, std::string host, std::uint16_t port);

/// A Unix socket, whose file is removed when the server closes.
Promise<Result<Server>> listen_pipe(Loop& loop, const std::string& path);
Promise<Result<Socket>> connect_pipe(Loop& loop, const std::string& path);
/// Takes over one end of a pipe or socket pair. After a failure, the descriptor is still the caller's.
Result<Socket> open_pipe(Loop& loop, int descriptor);

}  // namespace loopcore::net
