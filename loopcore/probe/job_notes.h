#pragma once

#include <random>

#include "loopcore/probe/stack_copy.h"

namespace loopcore {

/// Keeps the submitter's stack for some of a loop's jobs. Nobody knows beforehand which job will hold a thread for
/// long, so each of a rare kind is noted, and a random few of a frequent one.
///
/// A library may do one piece of work in several jobs, and submit each from the callback of the last, where none of the
/// program's code is on the stack. So the next few generations of a noted job are noted too.
///
/// A note is an index of PoolWatch::notes plus one, or zero for none. All but send() is for the loop's thread.
class JobNotes {
 public:
  using Note = std::uint8_t;

  explicit JobNotes(segment::Segment& segment) : segment_(segment) {}
  JobNotes(const JobNotes&) = delete;
  JobNotes& operator=(const JobNotes&) = delete;
  ~JobNotes();

  /// For each job. If it returns a note, that is held, and keep() must follow.
  Note choose(std::size_t kind, Note parent, Instant at);
  /// It has been taken since `at`, and is null if that failed.
  void keep(Note note, std::unique_ptr<StackCopy> stack, Instant at);
  void hold(Note note) { ++entries_[note - 1].holders; }
  void release(Note note);

  /// On the helper thread, with link_mutex held.
  void send();

 private:
  struct Entry {
    std::atomic<StackCopy*> stack;  ///< Until it is sent. Whoever exchanges it owns it.
    std::uint32_t holders;          ///< Its jobs, and the notes whose parent it is.
    Note parent;
    std::uint8_t generation;
  };
  struct Rate {
    Instant last_job;
    double recent_jobs;
    double unnoted;  ///< The weight of those that were drawn, but could not be afforded.
  };

  [[nodiscard]] bool is_backed_up(Instant at) const {
    return at < segment_.control.pool_backed_up_until.load(std::memory_order_relaxed);
  }
  double draw(Rate& rate, Instant at);
  Note free_note();

  segment::Segment& segment_;
  std::array<Entry, segment::PoolWatch::kNotes> entries_{};
  std::array<Rate, segment::PoolWatch::kKinds> rates_{};
  std::minstd_rand random_{static_cast<std::uint_fast32_t>(now().time_since_epoch().count())};
  std::uint64_t last_id_ = 0;
  Instant paid_until_;
};

}  // namespace loopcore
