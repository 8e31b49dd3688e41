#include "agent/diagnosis/thread_times.h"

#include <utility>

namespace loopscope {

void ThreadTimer::add(const ThreadReading& reading, bool is_held) {
  const std::optional<ThreadReading> last = std::exchange(last_, reading);
  if (!last) return;
  const Nanos ran = reading.on_cpu - last->on_cpu;
  const Nanos off_cpu = reading.at - last->at - ran;
  on_cpu_ += ran;

  // The run queue's own figure lacks a wait that is still going on, and on some kernels a cgroup's throttling.
  if (last->state == 'R' && reading.state == 'R' && reading.sleeps == last->sleeps) {
    waiting_ += off_cpu;
    return;
  }
  const Nanos queued = std::clamp(reading.on_run_queue - last->on_run_queue, 0ns, std::max(off_cpu, 0ns));
  waiting_ += queued;
  const auto is_stopped = [](char state) { return state == 'T' || state == 't'; };
  if (is_held || is_stopped(reading.state) || is_stopped(last->state)) {
    stopped_ += off_cpu - queued;
  } else if (off_cpu < 500ms) {
    // Over a longer gap the agent was held up too, and cannot tell sleeping from being stopped.
    asleep_ += off_cpu - queued;
  }
}

}  // namespace loopscope
