#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>

#include "agent/core/time.h"

namespace loopscope {

/// The largest value of the last minute, and of all time.
class PeakWindow {
 public:
  void add(Instant at, std::uint32_t value) {
    highest_ = std::max(highest_, value);
    while (!candidates_.empty() && candidates_.back().value <= value) candidates_.pop_back();
    candidates_.push_back({at, value});
    while (at - candidates_.front().at > std::chrono::minutes{1}) candidates_.pop_front();
  }

  [[nodiscard]] std::uint32_t recent() const { return candidates_.empty() ? 0 : candidates_.front().value; }
  [[nodiscard]] std::uint32_t highest() const { return highest_; }

 private:
  struct Candidate {
    Instant at;
    std::uint32_t value;
  };
  std::deque<Candidate> candidates_;  ///< Ever later, and ever smaller.
  std::uint32_t highest_ = 0;
};

}  // namespace loopscope
