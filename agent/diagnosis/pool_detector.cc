#include "agent/diagnosis/pool_detector.h"

#include "agent/diagnosis/pool_wording.h"

namespace loopscope {
namespace {

/// A pool that is barely keeping up goes over and under the threshold all the time. That is one incident.
constexpr Nanos kOverAfter = 1s;
/// For when the process has ended with its stacks still on their way.
constexpr Nanos kWaitForStacks = 500ms;

}  // namespace

struct PoolDetector::Backlog final : Episode {
  Backlog(LoopRef of, Instant since, std::shared_ptr<PoolEvidence> gathered)
      : loop(std::move(of)), start(since), evidence(std::move(gathered)) {}

  [[nodiscard]] Nanos patience() const override { return ended_at - last_seen < kOverAfter ? kWaitForStacks : 0ns; }

  [[nodiscard]] Incident describe(Instant /*at*/) const override {
    Incident incident{loop, IncidentKind::kThreadPool, start, last_seen - start, Cause::kBacklog, state};
    incident.longest_wait = longest_wait;
    incident.depths[Queue::kThreadPool] = most_jobs;
    evidence->describe(incident, was_long_anyway);
    explain_backlog(incident, evidence->waited(), was_long_anyway ? 0ns : stopped);
    return incident;
  }

  LoopRef loop;
  Instant start;
  std::shared_ptr<PoolEvidence> evidence;
  Instant last_seen;
  Nanos longest_wait{};
  Nanos stopped{};
  bool was_long_anyway = false;  ///< Some wait would have been too long without that.
  std::uint32_t most_jobs = 0;
};

void PoolDetector::observe(const Reading& reading, Lifecycle& lifecycle) {
  gather(reading);
  if (const Nanos wait = reading.pool.longest_wait(); wait >= threshold_) {
    if (!open_) lifecycle.open(open_ = std::make_shared<Backlog>(loop_, reading.at - wait, evidence_));
    open_->last_seen = reading.at;
    open_->longest_wait = std::max(open_->longest_wait, wait);
    open_->stopped = stopped_;
    open_->was_long_anyway |= wait - stopped_ >= threshold_;
    open_->most_jobs = std::max(open_->most_jobs, most_jobs_);
  }
  if (open_ && reading.at - open_->last_seen > std::max(kOverAfter, threshold_ * 2)) {
    std::exchange(open_, nullptr)->end(reading.at, Outcome::kEnded);
    stopped_ = {};
    std::exchange(evidence_, nullptr)->set_waiting(PoolEvidence::Waiting::kNothing, {});
  }
}

void PoolDetector::gather(const Reading& reading) {
  using Waiting = PoolEvidence::Waiting;
  Waiting waiting = Waiting::kNothing;
  bool has_queue = false;
  for (const JobFigures& jobs : reading.pool.kinds) {
    has_queue |= jobs.queued > 0;
    if (jobs.longest_wait >= use_.notable_wait())
      waiting = std::max(waiting, jobs.family == JobFamily::kDns ? Waiting::kLookups : Waiting::kAnything);
  }
  if (waiting == Waiting::kLookups && !use_.are_lookups_at_limit(loop_->loop_number, reading.pool))
    waiting = Waiting::kAnything;
  const bool is_idle = waiting == Waiting::kNothing && !has_queue;
  // What has long been a small queue says little about a backlog that follows.
  if (!open_ && (is_idle || reading.at - gathering_since_ > std::max(kOverAfter, threshold_ * 5))) evidence_ = nullptr;
  if (!evidence_ && waiting != Waiting::kNothing)
    std::tie(evidence_, gathering_since_) = std::pair(use_.gather(), reading.at);
  most_jobs_ = std::max(is_idle ? 0 : most_jobs_, reading.peaks[Queue::kThreadPool]);

  const Nanos elapsed = reading.at - std::exchange(last_reading_, reading.at);
  if (reading.pool.is_stopped) stopped_ += std::min(elapsed, reading.pool.longest_wait());
  if (!open_ && waiting == Waiting::kNothing) stopped_ = {};
  if (evidence_) evidence_->set_waiting(waiting, std::min(elapsed, reading.pool.longest_wait()));
  use_.observe(loop_->loop_number, reading);
}

void PoolDetector::loop_left(Instant at, Outcome how) {
  if (open_) std::exchange(open_, nullptr)->end(at, how);
  if (evidence_) std::exchange(evidence_, nullptr)->set_waiting(PoolEvidence::Waiting::kNothing, {});
  use_.loop_left(loop_->loop_number);
}

}  // namespace loopscope
