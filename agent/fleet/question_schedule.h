#pragma once

#include <random>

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

  /// At each tick. The probe's own timer finds the thread on the CPU, but asleep it must be looked for. That is done
  /// once in each period's worth of the ticks that find the loop busy, at a random one of them.
  std::optional<Question> for_profile(const Reading& reading, Nanos tick) {
    if (reading.in_progress) until_look_ -= std::min(tick, kProfilePeriod);
    const bool looks = until_look_ < 0ns;
    if (looks) {
      const Nanos place{random_() % kProfilePeriod.count()};
      until_look_ += kProfilePeriod - std::exchange(place_of_look_, place) + place;
    }
    const bool has_sample = std::exchange(periodic_samples_, reading.periodic_samples) != reading.periodic_samples;
    if (!looks && !has_sample && reading.busy - busy_when_asked_ < kProfilePeriod) return std::nullopt;
    busy_when_asked_ = reading.busy;
    return looks ? Question::kProfileSleep : Question::kProfile;
  }

 private:
  std::minstd_rand random_{static_cast<std::uint_fast32_t>(loopcore::now().time_since_epoch().count())};
  Nanos place_of_look_{random_() % kProfilePeriod.count()};  ///< Within its period.
  Nanos until_look_ = place_of_look_;
  std::uint64_t periodic_samples_ = 0;
  Nanos busy_when_asked_{};

  std::uint64_t last_iteration_ = 0;
  Instant asked_at_;
  std::uint64_t asked_in_ = 0;
};

}  // namespace loopscope
