#pragma once

// Every use of libuv's private fields. The sizes and offsets of its public structs are frozen for all of 1.x, but what
// the fields mean is not, so all but the first section needs trust_in().

#include <uv.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "loopcore/segment/layout.h"

namespace loopcore::libuv_private {

constexpr unsigned version(unsigned minor, unsigned patch = 0) { return 1U << 16U | minor << 8U | patch; }

/// The versions whose source this file was checked against. Before 1.44.2, pending callbacks ran elsewhere.
constexpr bool is_known(unsigned uv_version) { return uv_version >= version(44, 2) && uv_version < version(53); }
/// A later 1.x, which a trial may show to be the same.
constexpr bool is_later(unsigned uv_version) { return uv_version >= version(53) && uv_version >> 16U == 1; }
constexpr bool runs_timers_last(unsigned uv_version) { return uv_version >= version(45); }

// ---- True of every 1.x

/// libuv's circular list. The headers spell it in two ways, with one layout.
struct __attribute__((may_alias)) Link {
  Link* next;
  Link* previous;

  template <class Field>
  static Link& of(Field& field) {
    static_assert(sizeof field == sizeof(Link));
    return *reinterpret_cast<Link*>(&field);
  }

  [[nodiscard]] bool alone() const { return next == this; }
  void reset() { next = previous = this; }
  void unlink() {
    previous->next = next;
    next->previous = previous;
    reset();
  }
  void move_after(Link& place) {
    unlink();
    next = place.next;
    previous = &place;
    next->previous = this;
    place.next = this;
  }
  [[nodiscard]] std::int32_t others() const {
    std::int32_t count = 0;
    for (const Link* link = next; link != this; link = link->next) ++count;
    return count;
  }
  template <class Owner>
  Owner* owner(std::size_t offset) {
    return reinterpret_cast<Owner*>(reinterpret_cast<char*>(this) - offset);
  }
};

/// Keeps a handle of the probe out of uv_walk, and out of uv_loop_close's way.
template <class Handle>
void hide(Handle& handle) {
  Link::of(handle.handle_queue).unlink();
}

template <class Handle>
bool is_hidden(Handle& handle) {
  return Link::of(handle.handle_queue).alone();
}

/// An address inside the code of the libuv that owns the loop. A function's own address may be a stub elsewhere.
inline const void* address_in_libuv(const uv_loop_t& loop) {
  return reinterpret_cast<const void*>(loop.wq_async.async_cb);
}

inline Instant loop_time(const uv_loop_t& loop) { return Instant{std::chrono::milliseconds{loop.time}}; }

/// Three words of the loop that libuv zeroes and never uses.
inline void*& probe(uv_loop_t& loop) { return loop.wq_async.u.reserved[3]; }
inline void*& probe_copy(uv_loop_t& loop) { return loop.wq_async.u.reserved[1]; }
inline void*& tracker(uv_loop_t& loop) { return loop.wq_async.u.reserved[2]; }

// ---- Callbacks

/// Where a handle keeps its own callback while one of the probe's stands in. libuv uses reserved[0] as `u.fd`.
template <class Handle>
void*& displaced_callback(Handle& handle) {
  return handle.u.reserved[1];
}

inline uv_idle_cb& callback(uv_idle_t& handle) { return handle.idle_cb; }
inline uv_prepare_cb& callback(uv_prepare_t& handle) { return handle.prepare_cb; }
inline uv_check_cb& callback(uv_check_t& handle) { return handle.check_cb; }
inline uv_timer_cb& callback(uv_timer_t& handle) { return handle.timer_cb; }
inline uv_close_cb& callback(uv_handle_t& closing) { return closing.close_cb; }

inline Link& started(uv_loop_t& loop, const uv_idle_t* /*kind*/) { return Link::of(loop.idle_handles); }
inline Link& started(uv_loop_t& loop, const uv_prepare_t* /*kind*/) { return Link::of(loop.prepare_handles); }
inline Link& started(uv_loop_t& loop, const uv_check_t* /*kind*/) { return Link::of(loop.check_handles); }

/// Visits the started idle, prepare or check handles, newest first, while `visit` returns true.
template <class Handle, class Visitor>
void visit_started(uv_loop_t& loop, Visitor visit) {
  Link& list = started(loop, static_cast<Handle*>(nullptr));
  for (Link* link = list.next; link != &list && visit(*link->owner<Handle>(offsetof(Handle, queue)));) {
    link = link->next;
  }
}

/// It stays last, because libuv puts newly started handles first.
template <class Handle>
void run_last(Handle& handle) {
  Link::of(handle.queue).unlink();
  Link::of(handle.queue).move_after(*started(*handle.loop, &handle).previous);
}

inline uv_handle_t* first_closing(const uv_loop_t& loop) { return loop.closing_handles; }
inline uv_handle_t* next_closing(const uv_handle_t& handle) { return handle.next_closing; }

inline bool will_stop(uv_loop_t& loop) {
  return loop.stop_flag != 0 || (loop.active_handles == 0 && loop.active_reqs.count == 0 &&
                                 Link::of(loop.pending_queue).alone() && loop.closing_handles == nullptr);
}

// ---- Timers

/// What the probe knows of a timer's arming, in the timer's spare words. Valid while its callback is displaced.
struct __attribute__((may_alias)) TimerArming {
  Nanos delay;
  void* displaced_callback;
  Instant due;
  std::uint64_t arming;
};
static_assert(sizeof(TimerArming) == sizeof(uv_timer_t::u));

inline TimerArming& last_arming(uv_timer_t& timer) { return *reinterpret_cast<TimerArming*>(&timer.u); }
/// Differs each time that a timer is armed.
inline std::uint64_t arming(const uv_timer_t& timer) { return timer.start_id; }
inline std::uint64_t armings(const uv_loop_t& loop) { return loop.timer_counter; }
inline Nanos delay_of(std::uint64_t ms) {
  constexpr std::uint64_t kNever = INT64_MAX / 4'000'000;
  return std::chrono::milliseconds{std::min(ms, kNever)};
}
inline Instant expiry(const uv_timer_t& timer) { return Instant{delay_of(timer.timeout)}; }
inline Nanos repeat(const uv_timer_t& timer) { return delay_of(timer.repeat); }
inline std::uint32_t armed_timers(const uv_loop_t& loop) { return loop.timer_heap.nelts; }

struct __attribute__((may_alias)) HeapNode {
  HeapNode* left;
  HeapNode* right;

  uv_timer_t& timer() {
    constexpr std::size_t kOffset = offsetof(uv_timer_t, timer_cb) + sizeof(uv_timer_cb);
    return *reinterpret_cast<uv_timer_t*>(reinterpret_cast<char*>(this) - kOffset);
  }
};

inline HeapNode* earliest_timer(const uv_loop_t& loop) { return static_cast<HeapNode*>(loop.timer_heap.min); }

template <class Visitor>
void visit_timers_due_by(HeapNode* node, Instant limit, Visitor& visit) {  // NOLINT(misc-no-recursion): depth is log n
  for (; node != nullptr && expiry(node->timer()) <= limit; node = node->right) {
    visit(node->timer());
    visit_timers_due_by(node->left, limit, visit);
  }
}

// ---- I/O

inline Link& pending_queue(uv_loop_t& loop) { return Link::of(loop.pending_queue); }
inline Link& pending_link(uv_poll_t& handle) { return Link::of(handle.io_watcher.pending_queue); }
inline int signal_descriptor(const uv_loop_t& loop) { return loop.signal_pipefd[0]; }

/// Makes an initialized poll handle callable, by the pending queue or by an event, without any descriptor.
inline void make_marker(uv_poll_t& handle, uv_poll_cb on_reached, std::uint32_t events) {
  hide(handle);
  handle.poll_cb = on_reached;
  handle.io_watcher.pevents = events;
}

/// Routes the events that name the loop's own epoll descriptor, which no real event does. False if there is no room.
inline bool route_own_descriptor(uv_loop_t& loop, uv_poll_t* marker) {
  if (static_cast<unsigned>(loop.backend_fd) >= loop.nwatchers) return false;
  loop.watchers[loop.backend_fd] = marker != nullptr ? &marker->io_watcher : nullptr;
  return true;
}

/// The start of uv__loop_internal_fields_t, from 1.45 on.
struct InternalFields {
  unsigned flags;
  std::uint64_t loop_count;
  std::uint64_t events;
  std::uint64_t events_waiting;
  std::array<std::uint64_t, 13 + 2> unused;
  uv_mutex_t lock;
  int current_timeout;
};

/// Takes one marker event back out of uv_metrics_info.
inline void uncount_event(uv_loop_t& loop, unsigned uv_version, bool from_first_poll) {
  if (uv_version < version(45)) return;
  auto& fields = *static_cast<InternalFields*>(loop.internal_fields);
  --fields.events;
  if (from_first_poll && (fields.flags & UV_METRICS_IDLE_TIME) != 0) --fields.events_waiting;
}

// ---- Handles and requests

/// Includes libuv's own.
template <class Visitor>
void visit_handles(uv_loop_t& loop, Visitor visit) {
  Link& list = Link::of(loop.handle_queue);
  for (Link* link = list.next; link != &list; link = link->next) {
    visit(*link->owner<uv_handle_t>(offsetof(uv_handle_t, handle_queue)));
  }
}

inline const void* newest_handle(uv_loop_t& loop) { return Link::of(loop.handle_queue).previous; }
inline bool is_closing(const uv_handle_t& handle) { return (handle.flags & 0x3U) != 0; }
inline bool is_internal(const uv_handle_t& handle) { return (handle.flags & 0x10U) != 0; }

inline bool is_listening(uv_handle_t& handle) {
  if (handle.type == UV_UDP) return reinterpret_cast<uv_udp_t&>(handle).recv_cb != nullptr;
  return (handle.type == UV_TCP || handle.type == UV_NAMED_PIPE) &&
         reinterpret_cast<uv_stream_t&>(handle).connection_cb != nullptr;
}

inline int stream_descriptor(uv_handle_t& stream) { return reinterpret_cast<uv_stream_t&>(stream).io_watcher.fd; }

// ---- The thread pool

using Job = uv__work;
using JobWork = void(Job*);
using JobDelivery = void(Job*, int status);

inline Link& link_of(Job& job) { return Link::of(job.wq); }
inline Job& job_at(Link& link) { return *link.owner<Job>(offsetof(Job, wq)); }
/// What a thread of the pool calls.
inline JobWork*& work(Job& job) { return job.work; }
/// What libuv calls on the loop's thread, when the job is over or has been cancelled.
inline JobDelivery*& delivery(Job& job) { return job.done; }
inline uv_loop_t& loop_of(const Job& job) { return *job.loop; }

template <class Request>
Request& request_of(Job& job) {
  return *link_of(job).owner<Request>(offsetof(Request, work_req.wq));
}
static_assert(offsetof(uv_getaddrinfo_t, work_req) == offsetof(uv_getnameinfo_t, work_req));

/// Words of a request that libuv never uses.
template <class Record>
Record& spare_words(uv_req_t& request) {
  static_assert(sizeof(Record) <= sizeof request.reserved);
  return *reinterpret_cast<Record*>(request.reserved);
}

}  // namespace loopcore::libuv_private
