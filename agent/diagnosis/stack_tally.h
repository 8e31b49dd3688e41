#pragma once

#include <map>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "agent/symbols/stack_sample.h"

namespace loopscope {

/// Merges samples into weighted stacks, and finds the code that they agree on.
class StackTally {
 public:
  static constexpr int kMostReported = 32;

  /// Past `most_kept` different stacks, rare ones stand for each other.
  explicit StackTally(std::size_t most_kept = 512) : most_kept_(most_kept) {}

  void add(const StackSample& sample, Nanos weight);
  /// Busy time for which there is no stack. A culprit must outweigh it too.
  void add_unexplained(double its_seconds) { seconds_ += its_seconds; }
  /// The heaviest first.
  [[nodiscard]] std::vector<const v1::Stack*> stacks() const;

  /// The deepest frame of the program's own code that is in over half of the samples, or with none, of a dependency.
  /// For `repetition` it is the outermost instead: the callback itself.
  [[nodiscard]] std::optional<v1::Frame> culprit(bool repetition) const;

  /// Adds the stacks, and the request if over half of the samples name the same one.
  void describe(v1::Incident& incident) const;

 private:
  struct Entry {
    v1::Stack stack;
    std::size_t callback_depth;  ///< How many of its frames lie inside the loop's call of the callback.
    double weight = 0;           ///< Its own seconds, and those of the stacks that it has replaced.
  };

  /// Whether it is of the native call in progress, and its frames.
  using Key = std::pair<bool, std::string>;

  void merge(v1::Stack stack, double weight, bool awaits_lines);
  void thin_out();
  void end_native_call(const v1::Stack* afterwards);

  std::size_t most_kept_;
  std::map<Key, Entry> by_frames_;
  std::uint64_t native_call_ = 0;
  std::map<std::string, std::pair<v1::Request, double>> requests_;
  double seconds_ = 0;
  std::minstd_rand random_;
};

}  // namespace loopscope
