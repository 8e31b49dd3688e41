#pragma once

#include <map>
#include <random>

#include "agent/core/samples.h"

namespace loopscope {

/// Merges samples into weighted stacks.
class StackTally {
 public:
  struct Entry {
    WeightedStack seen;
    Nanos stands_for;  ///< Its own weight, and that of the stacks that it has replaced.
    Nanos asleep;      ///< Like the next, a part of its own weight.
    /// By each part of their requests, since many requests may agree in one part and differ in another.
    std::array<std::map<Request, Nanos>, 3> requests{};
  };

  /// Past `most_kept` different stacks, rare ones stand for each other.
  explicit StackTally(std::size_t most_kept = 512) : most_kept_(most_kept) {}

  /// All stacks must be of one StackTable. Time that has none counts in the whole, so a culprit must outweigh it too.
  void add(const Sample& sample, std::uint32_t count = 1);

  [[nodiscard]] Nanos whole() const { return whole_; }
  /// The heaviest first, each with all the weight that it stands for.
  [[nodiscard]] std::vector<WeightedStack> stacks() const;
  /// Each also has the weight of those that it has replaced.
  [[nodiscard]] std::vector<WeightedStack> standing_for_all() const;
  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }

 private:
  void thin_out();

  std::size_t most_kept_;
  std::vector<Entry> entries_;
  Nanos whole_{};
  std::minstd_rand random_;
};

}  // namespace loopscope
