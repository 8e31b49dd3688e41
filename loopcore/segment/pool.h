#pragma once

// The part of a segment that tells of the loop's jobs in the thread pool. The pool's threads write to it too.

#include "loopcore/segment/histogram.h"
#include "loopcore/segment/text.h"

namespace loopcore::segment {

/// Several kinds may have one name.
struct JobLabel {
  Text<60> name;
  std::atomic<JobFamily> family;  ///< Written last. The kind's first job may be counted before that.
};

/// Jobs of one kind start in the order in which they were queued.
struct alignas(64) JobCounts {
  Word submitted;
  Word cancelled;
  Word started;
  Word thread_nanos;  ///< Of those that have finished.
  /// If any is queued, one has been since then or earlier.
  std::atomic<Instant> waiting_since;
  std::atomic<Nanos> longest_wait;  ///< Of those that have started. Taken and zeroed by the agent.
};

/// A job of which the probe has taken the submitter's stack. That is sent when the agent asks.
struct JobNote {
  Word id;      ///< They count from 1. It is zero while the rest is being written.
  Word parent;  ///< The id of the job in whose callback it was submitted, if that has a note.
  Word kind;
  Word weight;  ///< How many jobs it stands for. Zero if it was noted only for having a parent.
  Word thread_nanos;
};

/// What one of the pool's threads is doing for this loop.
struct RunningJob {
  std::uint64_t since : 48;  ///< In microseconds from Identity::attached_at.
  std::uint64_t kind : 8;    ///< Like the next, an index plus one. Zero is none.
  std::uint64_t note : 8;
};

struct PoolWatch {
  static constexpr std::size_t kKinds = 64;
  static constexpr std::size_t kNotes = 128;
  static constexpr std::size_t kThreads = 1024;

  Word size;  ///< How many threads the pool has. Zero until the loop's first job.
  Word kinds_in_use;
  Word threads_in_use;
  std::array<JobCounts, kKinds> counts;
  std::array<JobLabel, kKinds> labels;
  std::array<JobNote, kNotes> notes;
  std::array<std::atomic<RunningJob>, kThreads> threads;
};

static_assert(std::atomic<RunningJob>::is_always_lock_free && sizeof(JobLabel) == 64 && sizeof(JobNote) == 40);

}  // namespace loopcore::segment
