#include "agent/outside/libuv_loop.h"

#include <uv.h>

#include <tuple>

#include "loopcore/proc/memory.h"
#include "loopcore/terms/platform.h"

namespace loopscope {
namespace {

using loopcore::read_at;

Instant from_milliseconds(std::uint64_t untrusted) {
  return Instant{std::chrono::milliseconds{std::min<std::uint64_t>(untrusted, kLongestTime / 1ms)}};
}

/// After their flags, the internal fields have two words of idle time. Since 1.45 three counts and thirteen unused
/// words come before those.
void read_metrics(std::uintptr_t fields, Instant now, LibuvLoop& loop) {
  constexpr std::uint64_t kMeasuresIdleTime = 1;
  const auto words = read_at<std::array<std::uint64_t, 19>>(fields);
  const bool measures = (words[0] & kMeasuresIdleTime) != 0;
  const bool counts =
      (measures || words[1] != 0) && std::all_of(&words[4], &words[17], [](std::uint64_t word) { return word == 0; });
  if (counts) std::tie(loop.polls, loop.events) = std::pair(words[1], words[2]);
  const Nanos waiting_since = bounded(Nanos(words[counts ? 17 : 1]));
  const Nanos waited = bounded(Nanos(words[counts ? 18 : 2]));
  loop.is_in_wait = measures && waiting_since > 0ns;
  if (measures) loop.idle = waited + (waiting_since > 0ns ? bounded(now - Instant{waiting_since}) : 0ns);
}

}  // namespace

/// Each loop has a handle of its own within it, which points back.
bool LibuvLoop::may_be_at(std::uintptr_t address) {
  return read_at<std::uintptr_t>(address + offsetof(uv_loop_t, wq_async.loop)) == address;
}

std::optional<LibuvLoop> LibuvLoop::at(std::uintptr_t address, Instant now) {
  constexpr unsigned kIsReferenced = 8;
  const auto untrusted = read_at<uv_loop_t>(address);
  if (reinterpret_cast<std::uintptr_t>(untrusted.wq_async.loop) != address || untrusted.wq_async.type != UV_ASYNC ||
      untrusted.backend_fd < 0)
    return std::nullopt;
  LibuvLoop loop{untrusted.backend_fd, from_milliseconds(untrusted.time)};
  read_metrics(reinterpret_cast<std::uintptr_t>(untrusted.internal_fields), now, loop);
  // A timer's node of the heap follows its callback.
  const auto timer = read_at<uv_timer_t>(reinterpret_cast<std::uintptr_t>(untrusted.timer_heap.min) -
                                         offsetof(uv_timer_t, timer_cb) - sizeof(uv_timer_cb));
  if (timer.type == UV_TIMER) loop.timer_due = from_milliseconds(timer.timeout);
  loop.is_timer_referenced = (timer.flags & kIsReferenced) != 0;
  return loop;
}

/// Without a count, the sign is that its time has moved. But code that starts a timer moves that too, and a loop which
/// went round would have run the timer that is overdue.
bool LibuvLoop::has_polled_since(const LibuvLoop& earlier, Nanos long_overdue) const {
  if (polls) return polls != earlier.polls;
  const bool holds_up_timer = timer_due && timer_due == earlier.timer_due && *timer_due + long_overdue < earlier.time;
  return time != earlier.time && !holds_up_timer;
}

bool LibuvLoop::is_waited_for(const std::optional<loopcore::Sleep>& sleep) const {
  return sleep && loopcore::platform::is_epoll_wait(sleep->system_call) &&
         static_cast<int>(sleep->first_argument) == epoll;
}

}  // namespace loopscope
