#include "agent/diagnosis/pool_detector.h"

#include <fmt/format.h>

#include "wording/wording.h"

namespace loopscope {

struct PoolDetector::Backlog final : Episode {
  Backlog(LoopRef of, Instant since) : loop(std::move(of)), start(since) {}

  [[nodiscard]] Incident describe(Instant /*at*/) const override {
    Incident incident{loop, IncidentKind::kThreadPool, start, last_seen - start, Cause::kBacklog, state};
    incident.longest_wait = longest_wait;
    incident.depths[Queue::kThreadPool] = most_jobs;
    incident.summary = fmt::format("Jobs waited up to {} for the thread pool, which was backed up with {} for {}.",
                                   wording::duration(seconds(longest_wait)), wording::count(most_jobs, "job"),
                                   wording::lasted(seconds(incident.duration), name_of(state)));
    incident.advice = "Limit how many crypto, compression, file and DNS jobs run at once, or raise UV_THREADPOOL_SIZE.";
    return incident;
  }

  LoopRef loop;
  Instant start;
  Instant last_seen;
  Nanos longest_wait{};
  std::uint32_t most_jobs = 0;
};

void PoolDetector::observe(const Reading& reading, Lifecycle& lifecycle) {
  // A pool that is barely keeping up goes over and under the threshold all the time. That is one incident.
  constexpr Nanos kOverAfter = 1s;

  if (!loop_->can(kThreadPoolWait)) return;
  most_jobs_ = std::max(reading.pool_wait == 0ns ? 0 : most_jobs_, reading.peaks[Queue::kThreadPool]);
  if (reading.pool_wait >= threshold_) {
    if (!open_) lifecycle.open(open_ = std::make_shared<Backlog>(loop_, reading.at - reading.pool_wait));
    open_->last_seen = reading.at;
    open_->longest_wait = std::max(open_->longest_wait, reading.pool_wait);
    open_->most_jobs = std::max(open_->most_jobs, most_jobs_);
  }
  if (open_ && reading.at - open_->last_seen > std::max(kOverAfter, threshold_ * 2))
    loop_left(reading.at, Outcome::kEnded);
}

void PoolDetector::loop_left(Instant at, Outcome how) {
  if (open_) std::exchange(open_, nullptr)->end(at, how);
}

}  // namespace loopscope
