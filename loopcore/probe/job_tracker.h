#pragma once

#include <uv.h>

#include "loopcore/probe/libuv_private.h"
#include "loopcore/segment/layout.h"

namespace loopcore {

/// The thread pool's exact depth and wait, for a host that sees each job. It must outlive them.
class JobTracker {
 public:
  explicit JobTracker(segment::Segment& segment)
      : depth_(segment.queues[segment::Queue::kThreadPool]), waits_(segment.thread_pool_wait) {
    depth_.set(0);
  }

  // For a job whose function is the host's own. The last two may be called on the pool's thread.
  void queued();
  void started(Instant queued_at) { waits_.observe_from_any_thread(now() - queued_at); }
  void finished() { depth_.depth.fetch_sub(1, std::memory_order_relaxed); }

  /// For a job that libuv has just queued itself, on the loop's thread.
  template <class Request>
  void follow(Request& request, Instant queued_at) {
    // io_uring has taken it, not the pool.
    if (libuv_private::delivery(request.work_req) == nullptr) return;
    queued();
    note_of<Request>(request.work_req) = {this, queued_at, nullptr, libuv_private::delivery(request.work_req), false};
    libuv_private::delivery(request.work_req) = &deliver<Request>;
    libuv_private::replace_work(request, &work<Request>, note_of<Request>(request.work_req).work);
  }

 private:
  struct __attribute__((may_alias)) Note {
    JobTracker* tracker;
    Instant queued_at;
    void (*work)(libuv_private::Job*);
    void (*deliver)(libuv_private::Job*, int status);
    bool was_seen_running;
  };

  template <class Request>
  static Note& note_of(libuv_private::Job& job) {
    return libuv_private::spare_words<Note, Request>(job);
  }

  template <class Request>
  static void work(libuv_private::Job* job) {
    libuv_private::see_replacement(*job);
    Note& note = note_of<Request>(*job);
    note.was_seen_running = true;
    note.tracker->started(note.queued_at);
    note.work(job);
    note.tracker->finished();
  }

  template <class Request>
  static void deliver(libuv_private::Job* job, int status) {
    const Note note = note_of<Request>(*job);
    if (!note.was_seen_running) {
      // A free thread took it before follow() could step in, so it did not wait.
      if (status != UV_ECANCELED) note.tracker->waits_.observe_from_any_thread({});
      note.tracker->finished();
    }
    note.deliver(job, status);
  }

  segment::QueueGauge& depth_;
  segment::Histogram& waits_;
};

inline void JobTracker::queued() {
  const std::int32_t depth = depth_.depth.fetch_add(1, std::memory_order_relaxed) + 1;
  if (depth > depth_.peak.load(std::memory_order_relaxed)) depth_.peak.store(depth, std::memory_order_relaxed);
}

}  // namespace loopcore
