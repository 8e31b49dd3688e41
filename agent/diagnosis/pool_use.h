#pragma once

#include "agent/diagnosis/pool_evidence.h"

namespace loopscope {

/// What all loops of one process have in its thread pool. One loop's jobs may be waiting for another's.
class PoolUse {
 public:
  /// A wait of this length may be the start of a backlog.
  explicit PoolUse(Nanos notable_wait) : notable_wait_(notable_wait) {}

  [[nodiscard]] Nanos notable_wait() const { return notable_wait_; }
  [[nodiscard]] Instant backed_up_until() const { return backed_up_until_; }
  /// Whether lookups hold all the threads that they may. `news` is of a loop that observe() has yet to hear of.
  [[nodiscard]] bool are_lookups_at_limit(std::uint32_t loop_number, const PoolReading& news) const;
  /// It is added to for as long as it is held.
  std::shared_ptr<PoolEvidence> gather();

  void observe(std::uint32_t loop_number, const Reading& reading);
  /// After that. True if the loop's probe must be asked for stacks.
  bool wants_stacks(std::uint32_t loop_number, Instant at);
  void add(const Sample& sample);
  void loop_left(std::uint32_t loop_number);

 private:
  struct Loop {
    std::vector<JobFigures> kinds;
    std::map<std::uint64_t, std::shared_ptr<Submission>> submissions;
    std::map<std::size_t, std::uint64_t> ids_by_place;
    std::map<std::uint64_t, Sample> early_stacks;  ///< Of jobs that were noted since the last reading.
    std::uint64_t newest = 0;
    int asks_left = 0;
    Instant asked_at;
  };

  static SubmissionRef submission_of(Loop& loop, const NotedJob& job, const JobFigures& kind);

  Nanos notable_wait_;
  Instant backed_up_until_;
  std::map<std::uint32_t, Loop> loops_;
  std::optional<std::uint32_t> last_to_leave_;
  std::vector<std::weak_ptr<PoolEvidence>> gathering_;
};

}  // namespace loopscope
