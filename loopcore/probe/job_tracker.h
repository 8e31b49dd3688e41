#pragma once

#include <uv.h>

#include "loopcore/probe/job_kinds.h"
#include "loopcore/probe/job_notes.h"
#include "loopcore/probe/libuv_private.h"
#include "loopcore/probe/loop_clock.h"
#include "loopcore/probe/stack_sampler.h"

namespace loopcore {

class JobTracker;

/// One that libuv has just queued.
struct NewJob {
  JobTracker& tracker;
  libuv_private::Job& job;
  uv_req_type sort;  ///< Both kinds of lookup are UV_GETADDRINFO.
  std::uint32_t pool_size;

  // What follow() leaves for describe().
  uv_req_t* request = nullptr;
  Instant at{};
  bool may_be_noted = false;
  std::optional<std::size_t> new_kind{};
  JobNotes::Note new_note = 0;
};

/// Counts and times one loop's jobs by kind, from wrappers that stand in for each job's two functions.
class JobTracker {
 public:
  struct Retire {
    /// A tracker outlives its probe until the last of its jobs is delivered.
    void operator()(JobTracker* tracker) const;
  };

  /// The clock, the sampler and the namer are used only until it is retired.
  JobTracker(std::shared_ptr<segment::Segment> segment, LoopClock& clock, const StackSampler& sampler, JobNamer* namer);

  /// With the pool's mutex held, like the next.
  static bool is_followed(libuv_private::Job& job) { return libuv_private::work(job) == &work<uv_getaddrinfo_t>; }
  void follow(NewJob& job, bool is_submitted_here);
  /// Right after that, without the mutex: whatever is slow, and rarely needed.
  void describe(const NewJob& job) noexcept;

  JobNotes& notes() { return notes_; }

 private:
  struct __attribute__((may_alias)) Record {
    JobTracker* tracker;
    Instant queued_at;
    libuv_private::JobWork* work;
    libuv_private::JobDelivery* deliver;
    std::uint8_t kind;
    JobNotes::Note note;
    bool has_run;
  };
  /// The job whose callback is running.
  struct Delivery {
    const libuv_private::Job* job;
    std::uint8_t kind;
    JobNotes::Note note;
    int children;
  };

  template <class Request>
  static Record& record_of(libuv_private::Job* job) {
    return libuv_private::spare_words<Record>(reinterpret_cast<uv_req_t&>(libuv_private::request_of<Request>(*job)));
  }
  template <class Request>
  static void work(libuv_private::Job* job) {
    record_of<Request>(job).tracker->run(job, record_of<Request>(job));
  }
  template <class Request>
  static void deliver(libuv_private::Job* job, int status) {
    record_of<Request>(job).tracker->hand_back(job, status, record_of<Request>(job));
  }
  template <class Request>
  void stand_in(NewJob& job);

  std::uint8_t kind_of(NewJob& job);
  JobNotes::Note note_for(NewJob& job, std::uint8_t kind);
  void run(libuv_private::Job* job, Record& record);
  void hand_back(libuv_private::Job* job, int status, Record record);

  std::shared_ptr<segment::Segment> segment_;
  segment::PoolWatch& pool_ = segment_->pool;
  segment::QueueGauge& unfinished_ = segment_->queues[segment::Queue::kThreadPool];
  Instant attached_at_ = segment_->identity.attached_at;
  LoopClock& clock_;
  const LoopClock clock_for_threads_ = clock_;
  const StackSampler& sampler_;
  JobNamer plain_namer_;
  JobNamer& namer_;

  // Of the loop's thread.
  std::array<std::uintptr_t, segment::PoolWatch::kKinds> keys_{};
  JobNotes notes_{*segment_};
  Delivery delivery_{};
  std::size_t users_ = 1;  ///< The probe, and the jobs that have not been delivered.
};

}  // namespace loopcore
