#pragma once

#include <map>
#include <random>

#include "agent/core/samples.h"
#include "agent/profile/stack_table.h"

namespace loopscope {

/// Merges samples into weighted stacks.
class StackTally {
 public:
  struct Entry {
    WeightedStack seen;
    Nanos stands_for;   ///< Its own weight, and that of the stacks that it has replaced.
    bool awaits_lines;  ///< It is of the native call in progress.
    Nanos asleep;       ///< Like the next, a part of its own weight.
    std::map<Request, Nanos> requests{};
  };

  /// Past `most_kept` different stacks, rare ones stand for each other.
  explicit StackTally(StackTable& table, std::size_t most_kept = 512) : table_(&table), most_kept_(most_kept) {}

  /// Its stack must be of the table.
  void add(const Sample& sample, Nanos weight);
  /// Busy time for which there is no stack. A culprit must outweigh it too.
  void add_unexplained(Nanos weight) { whole_ += weight; }

  [[nodiscard]] Nanos whole() const { return whole_; }
  /// The heaviest first.
  [[nodiscard]] std::vector<WeightedStack> stacks() const;
  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }

 private:
  void merge(const Entry& entry);
  void thin_out();
  void end_native_call(const Stack* afterwards);

  StackTable* table_;
  std::size_t most_kept_;
  std::vector<Entry> entries_;
  std::uint64_t native_call_ = 0;
  Nanos whole_{};
  std::minstd_rand random_;
};

}  // namespace loopscope
