#pragma once

#include "agent/ingest/probe_server.h"

namespace loopscope {

/// When a probe is asked what no detector needs. A loop that sleeps is left to sleep.
class QuestionSchedule {
 public:
  /// At each tick.
  bool may_be_busy(const Reading& reading) {
    const bool has_moved = std::exchange(last_iteration_, reading.iteration) != reading.iteration;
    return reading.in_progress || has_moved;
  }

  bool wants_accept_queue(const Reading& reading) {
    const auto& depth = reading.depths[Queue::kAccept];
    // Connections pile up while a loop does not poll.
    const bool may_be_waiting = depth > 0U || reading.state == LoopState::kParked ||
                                (reading.in_progress && reading.in_progress->duration >= 10ms);
    if (!depth || (!may_be_waiting && reading.iteration == asked_in_)) return false;
    if (reading.at - asked_at_ < (may_be_waiting ? 50ms : 1s)) return false;
    asked_at_ = reading.at;
    asked_in_ = reading.iteration;
    return true;
  }

 private:
  std::uint64_t last_iteration_ = 0;
  Instant asked_at_;
  std::uint64_t asked_in_ = 0;
};

}  // namespace loopscope
