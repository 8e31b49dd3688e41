#pragma once

#include <map>
#include <random>

#include "agent/core/busy_sample.h"

namespace loopscope {

/// Busy time by its labels and its stack.
class BusyStacks {
 public:
  using ByStack = std::map<StackRef, WeightedStack>;

  /// Equal stacks are merged if they are of one StackTable.
  void add(const BusyLabels& labels, const WeightedStack& seen);
  /// Stacks that are lighter than this stand for each other, each with a chance that goes by its own weight. That keeps
  /// the time of each set of labels exact, and that of each function right on average.
  void merge_lighter_than(Nanos least);

  [[nodiscard]] const std::map<BusyLabels, ByStack>& all() const { return all_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] Nanos whole() const { return whole_; }

 private:
  std::map<BusyLabels, ByStack> all_;
  std::size_t size_ = 0;
  Nanos whole_{};
  std::minstd_rand random_;
};

}  // namespace loopscope
