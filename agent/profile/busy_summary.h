#pragma once

#include <unordered_map>

#include "agent/profile/busy_stacks.h"

namespace loopscope {

/// The innermost line of the program's own code or, with none on the stack, the innermost of all. It must have one.
const Frame& answerable_line(const Stack& stack);

/// Where the busy time of a span went. Its figures count every sample, while its stacks are kept few.
class BusySummary {
 public:
  static constexpr std::size_t kMostStacks = 4096;

  struct Time {
    Nanos whole{};
    Nanos stalled{};

    void add(Nanos weight, bool is_in_stall) {
      whole = bounded(whole + weight);
      if (is_in_stall) stalled = bounded(stalled + weight);
    }
  };
  struct Line {
    Frame frame;
    Nanos with_callees{};
    Nanos answerable{};  ///< When it was the answerable_line().
  };
  struct OfFunction {
    Nanos with_callees{};
    Nanos itself{};
    std::map<std::pair<std::uint64_t, std::uint32_t>, Line> lines;
    std::uint64_t last_stack = 0;  ///< So that a recursion counts once.
  };

  /// All functions must be of one StackTable.
  void add(const BusyLabels& labels, const WeightedStack& seen);
  /// Much quicker, since it leaves the stack out of `stacks`. That need not be interned, and is not kept.
  void add_to_figures(const BusyLabels& labels, const WeightedStack& seen);

  Time total;
  std::uint64_t samples = 0;
  Nanos without_stack{};
  PerPhase<Nanos> phases{};
  std::map<Route, Time> routes;
  std::unordered_map<const Function*, OfFunction> functions;
  BusyStacks stacks;

 private:
  struct Place {
    OfFunction* function = nullptr;
    Line* line = nullptr;
  };

  Place place_of_frame(const Frame& frame, std::size_t depth);
  void add_frames(const WeightedStack& seen);

  /// By their depth from the outermost, since one stack mostly has the same outer frames as the one before. These point
  /// into `functions`, so a copy of them would be wrong.
  std::unique_ptr<std::array<Place, 256>> last_places_ = std::make_unique<std::array<Place, 256>>();
  std::uint64_t added_ = 0;
  std::size_t thin_at_ = 2 * kMostStacks;
};

}  // namespace loopscope
