#pragma once

// A loop's jobs in the thread pool. loopcore/segment/pool.h says how they are counted.

#include <string>
#include <vector>

#include "agent/core/time.h"

namespace loopscope {

/// One kind of job, at one moment or over some time.
struct JobFigures {
  std::string kind;
  JobFamily family;
  std::uint32_t running = 0;  ///< Over some time, these two are the most at once.
  std::uint32_t queued = 0;
  Nanos thread_time{};
  Nanos longest_run{};  ///< Like the next, also of a job for which that is not over.
  Nanos longest_wait{};

  /// Adds what was going on at the same time.
  void add(const JobFigures& other) {
    running += other.running;
    queued += other.queued;
    thread_time = bounded(thread_time + other.thread_time);
    longest_run = std::max(longest_run, other.longest_run);
    longest_wait = std::max(longest_wait, other.longest_wait);
  }
};

/// How many of the pool's threads such jobs may hold at once.
constexpr std::uint32_t threads_for(JobFamily family, std::uint32_t size) {
  return family == JobFamily::kDns ? (size + 1) / 2 : size;
}

/// Adds it to the one of the same kind, if there is one.
inline void add_to(std::vector<JobFigures>& all, const JobFigures& jobs) {
  const auto same = std::ranges::find(all, jobs.kind, &JobFigures::kind);
  same != all.end() ? same->add(jobs) : all.push_back(jobs);
}

/// A job whose submitter's stack the probe has.
struct NotedJob {
  std::size_t place;
  std::uint64_t id;
  std::uint64_t parent;
  std::size_t kind;  ///< An index of PoolReading::kinds.
  std::uint32_t weight;
  Nanos thread_time;
};

/// Its times are those since the last reading.
struct PoolReading {
  std::uint32_t size = 0;  ///< Zero if it is not known.
  std::vector<JobFigures> kinds;
  std::vector<NotedJob> notes;  ///< Those that are new or have run, the oldest first.
  bool is_stopped = false;      ///< The process. It is looked at only while a job waits.

  [[nodiscard]] Nanos longest_wait() const {
    return kinds.empty() ? 0ns : std::ranges::max_element(kinds, {}, &JobFigures::longest_wait)->longest_wait;
  }
};

}  // namespace loopscope
