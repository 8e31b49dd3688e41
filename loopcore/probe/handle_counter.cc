#include "loopcore/probe/handle_counter.h"

#include <algorithm>
#include <array>

namespace loopcore {
namespace {

using namespace std::chrono_literals;

/// Counting takes at most one part in this many of the time.
constexpr int kShare = 512;
/// How much unused time may be saved up, so that a quiet loop is counted before every wait.
constexpr Nanos kMostSaved = 200ms;

static_assert(UV_HANDLE_TYPE_MAX == segment::kHandleTypes);

}  // namespace

HandleCounter::HandleCounter(const Libuv& libuv, uv_loop_t& loop, Publication& publication, bool counts_jobs)
    : loop_(loop),
      uv_version_(libuv.uv_version()),
      publication_(publication),
      pool_depth_(publication.segment->queues[segment::Queue::kThreadPool]) {
  if (!counts_jobs) return;
  pool_sampler_.emplace(libuv, *publication.segment);
  pool_depth_.set(0);
}

bool HandleCounter::take(Instant at, std::uint64_t handles_closed) {
  counted_ = signature(handles_closed);
  const std::int64_t elsewhere =
      count_handles_and_their_requests() + libuv_private::io_uring_requests(loop_, uv_version_);
  const std::int64_t finished = libuv_private::finished_jobs(loop_);
  // Capped, because a walk that was preempted says nothing about what the next one costs.
  const Nanos cost = std::min<Nanos>(now() - at, 2ms);
  next_affordable_ = std::max(next_affordable_, at - kMostSaved) + cost * kShare;
  if (!pool_sampler_) return true;
  if (finished < 0) return false;

  const std::int64_t unfinished = std::max<std::int64_t>(loop_.active_reqs.count - elsewhere - finished, 0);
  pool_depth_.set(static_cast<std::int32_t>(unfinished));
  pool_sampler_->sample(at, unfinished);
  return true;
}

std::int64_t HandleCounter::count_handles_and_their_requests() {
  std::array<std::uint32_t, segment::kHandleTypes> handles{};
  std::size_t listeners = 0;
  std::size_t listening_sockets = 0;
  std::int64_t requests = 0;
  libuv_private::visit_handles(loop_, [&](uv_handle_t& handle) {
    requests += libuv_private::socket_requests(handle);
    if (libuv_private::is_internal(handle) || libuv_private::is_closing(handle)) return;
    ++handles[handle.type];
    if (!libuv_private::is_listening(handle)) return;
    ++listening_sockets;
    if (handle.type == UV_TCP) publication_.listeners.list(listeners++, libuv_private::stream_descriptor(handle));
  });
  publication_.segment->listening_sockets.store(listening_sockets, std::memory_order_relaxed);
  publication_.listeners.set_count(listeners);
  for (std::size_t type = 0; type < handles.size(); ++type) {
    publication_.segment->handles[type].store(handles[type], std::memory_order_relaxed);
  }
  return requests;
}

}  // namespace loopcore
