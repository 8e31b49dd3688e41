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

void HandleCounter::take(Instant at, std::uint64_t handles_closed) {
  counted_ = signature(handles_closed);
  count();
  // Capped, because a walk that was preempted says nothing about what the next one costs.
  const Nanos cost = std::min<Nanos>(now() - at, 2ms);
  next_affordable_ = std::max(next_affordable_, at - kMostSaved) + cost * kShare;
}

void HandleCounter::count() {
  std::array<std::uint32_t, segment::kHandleTypes> handles{};
  std::size_t listeners = 0;
  std::size_t listening_sockets = 0;
  libuv_private::visit_handles(loop_, [&](uv_handle_t& handle) {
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
}

}  // namespace loopcore
