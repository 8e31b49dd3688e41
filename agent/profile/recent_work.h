#pragma once

#include <deque>

#include "agent/profile/busy_summary.h"

namespace loopscope {

/// Each loop's busy samples of the last few seconds, which say what it is mostly doing now. Start-up is left out.
class RecentWork {
 public:
  /// The continuous profile takes 19 samples a second, so a shorter one would mostly show chance.
  static constexpr Nanos kWindow = 10s;

  struct Heaviest {
    Nanos whole{};
    std::uint32_t samples = 0;
    Route route{};  ///< Empty if no sample had one.
    BusySummary::Time of_route{};
    Frame line{};  ///< The heaviest of the heaviest function. Its function is null if no sample had a stack.
    Nanos of_function{};
    Nanos of_function_itself{};
  };

  /// All functions must be of one StackTable.
  void add(const std::vector<BusySample>& samples, Instant at);
  [[nodiscard]] Heaviest of(const LoopIdentity& loop, Instant at) const;

 private:
  struct Piece {
    Instant at;
    Nanos weight;
    std::uint32_t samples;
    bool is_in_stall;
    Route route;
    Frame line{};
    bool is_innermost = false;
  };

  std::map<std::pair<std::string, Slot>, std::deque<Piece>> pieces_;
  Instant swept_at_;
};

}  // namespace loopscope
