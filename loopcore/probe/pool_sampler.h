#pragma once

#include <uv.h>

#include <atomic>
#include <cstdint>

#include "loopcore/probe/libuv.h"
#include "loopcore/probe/libuv_private.h"
#include "loopcore/segment/layout.h"

namespace loopcore {

/// Measures the thread pool's wait where jobs cannot be seen one by one, by queueing an empty job behind the program's.
///
/// Jobs are queued from the loop's thread, right after the program's own. Another thread could race with Node's exit,
/// which destroys the pool's lock before any exit handler runs, and libuv aborts on a destroyed lock.
class PoolSampler {
 public:
  PoolSampler(const Libuv& libuv, segment::Segment& segment);
  PoolSampler(const PoolSampler&) = delete;
  PoolSampler& operator=(const PoolSampler&) = delete;
  ~PoolSampler();

  /// `unfinished` is how many jobs the loop has in the pool. With none nothing is queued: the first job starts the pool
  /// and fixes its size, which the program may still want to choose.
  void sample(Instant at, std::int64_t unfinished);

 private:
  struct TestJob {
    uv_loop_t sink;  // First, so that a job leads back to its job.
    union {
      uv_work_t ordinary;
      uv_getnameinfo_t lookup;
    };
    segment::Segment* segment;
    Instant queued_at;
    /// The pool's thread brings the wait and the loop's thread whether it counts. The later of the two records it.
    std::atomic<Nanos> wait;
    bool in_pool;

    bool collect();
    void prepare(Instant at);
    void started();
    void behind_a_job();
    void record(Nanos waited);
  };

  void queue_ordinary(Instant at);
  void queue_lookup(Instant at);

  const Libuv& libuv_;
  pid_t owner_;
  TestJob ordinary_{};
  TestJob lookup_{};  ///< DNS lookups have a queue of their own, and only half of the threads.
  Instant last_sample_;
  std::int64_t unfinished_before_ = 0;
};

}  // namespace loopcore
