#pragma once

#include <uv.h>

#include <cstdint>
#include <optional>

#include "loopcore/probe/agent_link.h"
#include "loopcore/probe/pool_sampler.h"

namespace loopcore {

/// Takes the figures that need a walk over the loop's handles: handles by type, the listening sockets, and the thread
/// pool's depth. It walks only after a change, and spends a fixed small share of the time, however many handles exist.
class HandleCounter {
 public:
  HandleCounter(const Libuv& libuv, uv_loop_t& loop, Publication& publication, bool counts_jobs);

  /// `handles_closed` is a running count. False if there is something to count, but no time for it yet.
  bool take_if_affordable(Instant at, std::uint64_t handles_closed) {
    if ((!pool_sampler_ || loop_.active_reqs.count == 0) && signature(handles_closed) == counted_) {
      if (pool_sampler_) pool_depth_.set(0);
      return true;
    }
    return at >= next_affordable_ && take(at, handles_closed);
  }

  /// False if a thread of the pool was in the way.
  bool take(Instant at, std::uint64_t handles_closed);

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
  std::int64_t count_handles_and_their_requests();

  uv_loop_t& loop_;
  unsigned uv_version_;
  Publication& publication_;
  segment::QueueGauge& pool_depth_;
  std::optional<PoolSampler> pool_sampler_;  ///< None if the host sees each job.
  Signature counted_{};
  Instant next_affordable_;
};

}  // namespace loopcore
