#include "agent/profile/few_stacks.h"

#include <limits>

#include "agent/profile/busy_summary.h"

namespace loopscope {
namespace {

/// Merging two stacks of different lines moves time from one line to another, so it is put off this much longer.
constexpr double kCostOfAnotherLine = 8;

struct PlacedStack {
  using Position = std::pair<std::uintptr_t, std::uint64_t>;

  WeightedStack seen;
  std::size_t blocker;  ///< Its index in the blame, or one past the end.
  Position line;

  static Position position_of(const Frame& frame) {
    return {reinterpret_cast<std::uintptr_t>(frame.function.get()), frame.position()};
  }

  /// Neighbours in this order have the most in common.
  bool operator<(const PlacedStack& other) const {
    if (std::tie(blocker, line) != std::tie(other.blocker, other.line))
      return std::tie(blocker, line) < std::tie(other.blocker, other.line);
    return std::lexicographical_compare(
        seen.stack->rbegin(), seen.stack->rend(), other.seen.stack->rbegin(), other.seen.stack->rend(),
        [](const Frame& one, const Frame& another) { return position_of(one) < position_of(another); });
  }
};

std::size_t innermost_blocker(const Stack& stack, const std::vector<Blocker>& blame) {
  for (const Frame& frame : stack) {
    const auto found =
        std::ranges::find_if(blame, [&](const Blocker& it) { return it.frame.function == frame.function; });
    if (found != blame.end()) return static_cast<std::size_t>(found - blame.begin());
  }
  return blame.size();
}

double cost_of_merging(const PlacedStack& one, const PlacedStack& other) {
  if (one.blocker != other.blocker) return std::numeric_limits<double>::infinity();
  return seconds(one.seen.weight + other.seen.weight) * (one.line == other.line ? 1 : kCostOfAnotherLine);
}

}  // namespace

void keep_few_stacks(Incident& incident) {
  if (incident.stacks.size() <= kMostStacksOfAnIncident) return;
  std::vector<PlacedStack> placed;
  placed.reserve(incident.stacks.size());
  for (const WeightedStack& seen : incident.stacks) {
    placed.push_back(
        {seen, innermost_blocker(*seen.stack, incident.blame), PlacedStack::position_of(answerable_line(*seen.stack))});
  }
  std::sort(placed.begin(), placed.end());

  while (placed.size() > kMostStacksOfAnIncident) {
    auto cheapest = placed.begin();
    double least = cost_of_merging(cheapest[0], cheapest[1]);
    for (auto at = placed.begin() + 1; at + 1 != placed.end(); ++at) {
      if (const double cost = cost_of_merging(at[0], at[1]); cost < least)
        std::tie(cheapest, least) = std::pair(at, cost);
    }
    if (cheapest[1].seen.weight > cheapest[0].seen.weight) std::swap(cheapest[0], cheapest[1]);
    cheapest[0].seen.weight += cheapest[1].seen.weight;
    cheapest[0].seen.samples += cheapest[1].seen.samples;
    placed.erase(cheapest + 1);
  }

  incident.stacks.clear();
  std::ranges::transform(placed, std::back_inserter(incident.stacks), &PlacedStack::seen);
  std::ranges::stable_sort(incident.stacks, std::greater{}, &WeightedStack::weight);
}

}  // namespace loopscope
