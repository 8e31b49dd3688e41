// Loaded through LD_PRELOAD, this stands in for a few libuv functions and attaches the probe to each loop that they are
// called with. Until then it does nothing, so a program without libuv gets no thread, descriptor or connection.

#include <dlfcn.h>

#include <atomic>
#include <exception>

#include "loopcore/preload/real_libuv.h"
#include "loopcore/probe/attach_error.h"
#include "loopcore/probe/libuv_private.h"
#include "loopcore/probe/loop_probe.h"

namespace loopcore::preload {
namespace {

namespace uv = libuv_private;

/// The loops of the probe's own trials are not set up, and so name no libuv.
bool is_real(const uv_loop_t* loop) { return loop != nullptr && uv::address_in_libuv(*loop) != nullptr; }

const RealLibuv& libuv_of(const uv_loop_t* loop, const void* caller) {
  return real_libuv(is_real(loop) ? uv::address_in_libuv(*loop) : caller);
}

/// Attaches at the first call. Null if the loop cannot be watched, or is by the C API or the runtime.
LoopProbe* probe_of(const RealLibuv& libuv, uv_loop_t* loop) {
  static std::atomic<bool> has_failed{false};
  if (!is_real(loop) || LoopProbe::is_another_copys(*loop)) return nullptr;
  if (LoopProbe* probe = LoopProbe::of(*loop)) return probe;
  if (has_failed || !libuv.suits_probe || is_node()) return nullptr;
  try {
    // The loop keeps the pointer. It may never be run, so its time counts only from then.
    auto* probe = new LoopProbe(libuv.for_probe, *loop, {.process = {.runtime = "libuv"}});
    probe->recorder().leave(probe->segment().identity.attached_at);
    return probe;
  } catch (const std::exception& error) {
    has_failed = true;
    say_once_not_watched(error);
    return nullptr;
  }
}

/// A forked child that goes on with its parent's loop, as a daemon does, becomes a watched process of its own.
void renew_after_fork(uv_loop_t* loop) {
  LoopProbe* probe = is_real(loop) ? LoopProbe::of(*loop) : nullptr;
  if (probe != nullptr && probe->is_inherited() && loop->active_reqs.count == 0) delete probe;
}

void note_arming(const RealLibuv& libuv, uv_timer_t* timer, std::uint64_t delay_ms, const void* caller) {
  LoopProbe* probe = probe_of(libuv, timer->loop);
  if (probe == nullptr || probe->tracker() == nullptr) return;
  // libuv arms a repeating timer again just before it fires, when the note of this firing is still needed. A callback's
  // tail call seems to come from libuv too.
  if (!libuv.code.holds(caller) || probe->recorder().in_callback()) probe->tracker()->timer_armed(*timer, delay_ms);
}

/// A job may be submitted before its loop first runs. With no callback it runs at once, and its loop may be anything.
const RealLibuv& before_job(uv_loop_t* loop, bool is_async, const void* caller) {
  const RealLibuv& libuv = libuv_of(is_async ? loop : nullptr, caller);
  if (is_async) probe_of(libuv, loop);
  return libuv;
}

/// libuv refuses to close a loop that is in use, and the probe must then stay.
void detach_if_closable(uv_loop_t* loop) {
  LoopProbe* probe = is_real(loop) ? LoopProbe::of(*loop) : nullptr;
  if (probe == nullptr || loop->active_reqs.count > 0) return;
  bool has_handles = false;
  uv::visit_handles(*loop, [&](const uv_handle_t& handle) { has_handles |= !uv::is_internal(handle); });
  if (!has_handles) delete probe;
}

}  // namespace
}  // namespace loopcore::preload

using namespace loopcore::preload;

#define LOOPCORE_CALLER __builtin_return_address(0)
#define LOOPCORE_SPREAD(...) __VA_ARGS__

// uv.h declares these, and gives them C linkage and default visibility.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

int uv_run(uv_loop_t* loop, uv_run_mode mode) {
  const RealLibuv& libuv = libuv_of(loop, LOOPCORE_CALLER);
  renew_after_fork(loop);
  probe_of(libuv, loop);
  return loopcore::LoopProbe::run(libuv.uv_run, *loop, mode);
}

int uv_loop_close(uv_loop_t* loop) {
  const RealLibuv& libuv = libuv_of(loop, LOOPCORE_CALLER);
  detach_if_closable(loop);
  return libuv.uv_loop_close(loop);
}

void uv_loop_delete(uv_loop_t* loop) {
  const RealLibuv& libuv = libuv_of(loop, LOOPCORE_CALLER);
  detach_if_closable(loop);
  libuv.uv_loop_delete(loop);
}

int uv_timer_start(uv_timer_t* timer, uv_timer_cb callback, uint64_t delay_ms, uint64_t repeat_ms) {
  const RealLibuv& libuv = libuv_of(timer->loop, LOOPCORE_CALLER);
  const int status = libuv.uv_timer_start(timer, callback, delay_ms, repeat_ms);
  if (status == 0) note_arming(libuv, timer, delay_ms, LOOPCORE_CALLER);
  return status;
}

int uv_timer_again(uv_timer_t* timer) {
  const RealLibuv& libuv = libuv_of(timer->loop, LOOPCORE_CALLER);
  const int status = libuv.uv_timer_again(timer);
  if (status == 0 && timer->repeat != 0) note_arming(libuv, timer, timer->repeat, LOOPCORE_CALLER);
  return status;
}

int uv_queue_work(uv_loop_t* loop, uv_work_t* request, uv_work_cb work, uv_after_work_cb after) {
  return before_job(loop, true, LOOPCORE_CALLER).uv_queue_work(loop, request, work, after);
}

int uv_getaddrinfo(uv_loop_t* loop, uv_getaddrinfo_t* request, uv_getaddrinfo_cb callback, const char* host,
                   const char* service, const addrinfo* hints) {
  return before_job(loop, callback != nullptr, LOOPCORE_CALLER)
      .uv_getaddrinfo(loop, request, callback, host, service, hints);
}

int uv_getnameinfo(uv_loop_t* loop, uv_getnameinfo_t* request, uv_getnameinfo_cb callback, const sockaddr* address,
                   int flags) {
  return before_job(loop, callback != nullptr, LOOPCORE_CALLER).uv_getnameinfo(loop, request, callback, address, flags);
}

int uv_random(uv_loop_t* loop, uv_random_t* request, void* buffer, size_t size, unsigned flags, uv_random_cb callback) {
  return before_job(loop, callback != nullptr, LOOPCORE_CALLER).uv_random(loop, request, buffer, size, flags, callback);
}

#define LOOPCORE_DEFINE(name, parameters, arguments)                                           \
  int name(uv_loop_t* loop, uv_fs_t* request, LOOPCORE_SPREAD parameters, uv_fs_cb callback) { \
    return before_job(loop, callback != nullptr, LOOPCORE_CALLER)                              \
        .name(loop, request, LOOPCORE_SPREAD arguments, callback);                             \
  }
LOOPCORE_FILE_FUNCTIONS(LOOPCORE_DEFINE)

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
