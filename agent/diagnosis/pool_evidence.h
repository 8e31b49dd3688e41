#pragma once

#include <map>
#include <set>

#include "agent/core/incident.h"
#include "agent/profile/stack_tally.h"

namespace loopscope {

/// Where a noted job came from.
struct Submission {
  std::string kind;
  JobFamily family;
  std::uint32_t weight;
  std::shared_ptr<const Submission> parent;
  std::optional<Sample> sample{};  ///< Once its stack has come.
};
using SubmissionRef = std::shared_ptr<const Submission>;

/// What held the pool's threads while one loop's jobs were waiting, and what waited.
///
/// Blame goes by the time for which jobs held a thread. So the jobs that only wait get none, however many they are.
class PoolEvidence {
 public:
  enum class Waiting : std::uint8_t {
    kNothing,
    kLookups,  ///< They hold the half of the threads that they may, so no other job is in their way.
    kAnything,
  };

  /// At each reading of the loop. What is added counts only while something waits.
  void set_waiting(Waiting waiting, Nanos since_last_reading);
  /// `present` is of the whole process, and `news` is of the loop that has just been read.
  void add(const std::vector<JobFigures>& present, const PoolReading& news);
  void add(const SubmissionRef& job, Nanos thread_time);

  /// Gives it its jobs and, if it may, its stacks and its blame.
  void describe(Incident& backlog, bool may_blame) const;
  /// For how long something waited.
  [[nodiscard]] Nanos waited() const { return waited_; }

 private:
  /// The estimated thread time of one kind's jobs, by the code that submitted them.
  struct Submitters {
    struct Share {
      double seconds = 0;
      std::uint32_t samples = 0;
    };
    using Shares = std::map<std::pair<StackRef, std::optional<Request>>, Share>;

    Shares own;
    Shares others;                   ///< These have none of the program's code.
    std::set<StackRef> later_steps;  ///< Those of `others` that are known to go on with the work of one in `own`.
    std::set<std::weak_ptr<const Submission>, std::owner_less<>> counted;

    void add(const SubmissionRef& job, Nanos thread_time);
    /// Returns the part of `thread_time` that they explain.
    Nanos divide(Nanos thread_time, StackTally& tally) const;
  };

  [[nodiscard]] bool counts(JobFamily family) const {
    return waiting_ == Waiting::kAnything || (waiting_ == Waiting::kLookups && family == JobFamily::kDns);
  }

  Waiting waiting_ = Waiting::kNothing;
  Nanos waited_{};
  std::uint32_t size_ = 0;
  std::map<std::string, JobFigures> jobs_;
  std::map<std::string, Submitters> submitters_;
  std::map<SubmissionRef, Nanos> without_stack_;
};

/// Whether the threads were mostly free, so that no job is to blame for the wait.
bool was_pool_idle(const Incident& backlog, Nanos waited);

}  // namespace loopscope
