#pragma once

#include <uv.h>

#include <atomic>

#include "loopcore/probe/libuv_private.h"
#include "loopcore/segment/layout.h"

namespace loopcore {

/// The thread pool's exact depth and wait, for a host that sees each job. It must outlive them.
class JobTracker {
 public:
  explicit JobTracker(segment::Segment& segment) : segment_(segment) { depth().set(0); }

  // For a job whose function is the host's own. The middle two may be called on the pool's thread.
  void queued(Instant at) {
    const std::int32_t jobs = depth().depth.fetch_add(1, kRelaxed) + 1;
    if (jobs > depth().peak.load(kRelaxed)) depth().peak.store(jobs, kRelaxed);
    if (waiting_++ == 0) segment_.pool.waiting_since = at;
  }
  void started(Instant queued_at) {
    const Instant at = now();
    segment_.thread_pool_wait.observe_from_any_thread(at - queued_at);
    segment_.pool.waited(at - queued_at);
    stop_waiting(at);
  }
  void finished() { depth().depth.fetch_sub(1, kRelaxed); }
  void cancelled() {
    stop_waiting(now());
    finished();
  }

  /// For a job that libuv has just queued itself, on the loop's thread.
  template <class Request>
  void follow(Request& request, Instant queued_at) {
    libuv_private::Job& job = request.work_req;
    if (libuv_private::delivery(job) == nullptr) return;  // io_uring has taken it, not the pool.
    queued(queued_at);
    JobRecord& record = record_of<Request>(job);
    record = {this, queued_at, nullptr, std::exchange(libuv_private::delivery(job), &deliver<Request>), false, false};
    libuv_private::replace_work(request, &work<Request>, record.work);
    // A free thread may have got to it before its work was replaced.
    if (libuv_private::is_taken(job)) record.start();
  }

 private:
  static constexpr auto kRelaxed = std::memory_order_relaxed;

  struct __attribute__((may_alias)) JobRecord {
    JobTracker* tracker;
    Instant queued_at;
    void (*work)(libuv_private::Job*);
    void (*deliver)(libuv_private::Job*, int status);
    bool has_started;
    bool has_finished;

    void start() {
      if (!std::atomic_ref(has_started).exchange(true)) tracker->started(queued_at);
    }
  };

  template <class Request>
  static JobRecord& record_of(libuv_private::Job& job) {
    return libuv_private::spare_words<JobRecord, Request>(job);
  }

  template <class Request>
  static void work(libuv_private::Job* job) {
    libuv_private::see_replacement(*job);
    JobRecord& record = record_of<Request>(*job);
    record.start();
    record.work(job);
    record.has_finished = true;
    record.tracker->finished();
  }

  template <class Request>
  static void deliver(libuv_private::Job* job, int status) {
    const JobRecord record = record_of<Request>(*job);
    if (!record.has_started) {
      record.tracker->cancelled();
    } else if (!record.has_finished) {
      record.tracker->finished();
    }
    record.deliver(job, status);
  }

  segment::QueueGauge& depth() { return segment_.queues[segment::Queue::kThreadPool]; }

  /// When the others were queued is not known here, so their wait counts from now. Written before the count goes down,
  /// so that whoever takes the count to zero has the last word.
  void stop_waiting(Instant at) {
    segment_.pool.waiting_since = at;
    if (--waiting_ == 0) segment_.pool.waiting_since = Instant{};
  }

  segment::Segment& segment_;
  std::atomic<int> waiting_{0};
};

}  // namespace loopcore
