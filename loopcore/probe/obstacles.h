#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include "loopcore/segment/layout.h"

namespace loopcore {

/// Remembers enough of a sequence of non-overlapping spans to say which took up most of the time since some instant.
///
/// A span that is followed by a longer one can never be the answer, so the kept spans get shorter towards the present.
class Obstacles {
 public:
  void add(const segment::Obstacle& obstacle) {
    while (size_ > 0 && kept_[size_ - 1].duration <= obstacle.duration) --size_;
    if (size_ == kept_.size()) {
      std::shift_left(kept_.begin(), kept_.end(), 1);
      --size_;
    }
    kept_[size_++] = obstacle;
  }

  /// Its overlap is zero if nothing ended after `from`.
  [[nodiscard]] segment::Obstacle largest_since(Instant from) const {
    segment::Obstacle largest{};
    for (std::size_t i = 0; i < size_; ++i) {
      const Nanos overlap = std::min(kept_[i].end - from, kept_[i].duration);
      if (overlap <= largest.overlap) continue;
      largest = kept_[i];
      largest.overlap = overlap;
    }
    return largest;
  }

 private:
  std::array<segment::Obstacle, 32> kept_{};
  std::size_t size_ = 0;
};

}  // namespace loopcore
