#pragma once

#include <uv.h>

#include <cstdint>

#include "loopcore/probe/agent_link.h"
#include "loopcore/probe/libuv_private.h"

namespace loopcore {

/// Takes the figures that need a walk over the loop's handles: handles by type, and the listening sockets.
/// It walks only after a change, and spends a fixed small share of the time, however many handles exist.
class HandleCounter {
 public:
  HandleCounter(uv_loop_t& loop, Publication& publication) : loop_(loop), publication_(publication) {}

  /// `handles_closed` is a running count. False if there is something to count, but no time for it yet.
  bool take_if_affordable(Instant at, std::uint64_t handles_closed) {
    if (signature(handles_closed) == counted_) return true;
    if (at < next_affordable_) return false;
    take(at, handles_closed);
    return true;
  }

  void take(Instant at, std::uint64_t handles_closed);

 private:
  /// Changes whenever a handle is made, closed or starts to listen.
  struct Signature {
    const void* newest_handle;
    std::uint64_t handles_closed;
    std::uint64_t active_handles;
    bool operator==(const Signature&) const = default;
  };

  [[nodiscard]] Signature signature(std::uint64_t handles_closed) const {
    return {libuv_private::newest_handle(loop_), handles_closed, loop_.active_handles};
  }
  void count();

  uv_loop_t& loop_;
  Publication& publication_;
  Signature counted_{};
  Instant next_affordable_;
};

}  // namespace loopcore
