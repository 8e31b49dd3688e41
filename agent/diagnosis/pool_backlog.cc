#include "agent/diagnosis/pool_backlog.h"

namespace loopscope {

using namespace std::chrono_literals;

std::optional<PoolBacklog::Episode> PoolBacklog::look(Instant at, segment::Segment& untrusted,
                                                      std::uint32_t recent_jobs) {
  // A pool that is barely keeping up goes over and under the threshold all the time. That is one incident.
  constexpr Nanos kOverAfter = 1s;

  const Instant waiting_since = bounded(untrusted.pool.waiting_since);
  const bool has_finished_wait = untrusted.pool.longest_wait.load(std::memory_order_relaxed) != 0ns;
  const Nanos wait = std::max(has_finished_wait ? bounded(untrusted.pool.longest_wait.exchange({})) : 0ns,
                              waiting_since == Instant{} ? 0ns : bounded(at - waiting_since));
  most_jobs_ = wait == 0ns ? recent_jobs : std::max(most_jobs_, recent_jobs);
  if (wait >= threshold_) {
    if (!open_) open_ = {at - wait, at, wait, 0};
    open_ = {open_->start, at, std::max(open_->longest_wait, wait), std::max(open_->most_jobs, most_jobs_)};
  }
  return open_ && at - open_->last_seen > std::max(kOverAfter, threshold_ * 2) ? close() : std::nullopt;
}

}  // namespace loopscope
