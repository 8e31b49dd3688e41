#pragma once

#include <map>
#include <optional>
#include <string>

#include "agent/symbols/stack_sample.h"

namespace loopscope {

/// Merges samples into weighted stacks, and finds the code that they agree on.
class StackTally {
 public:
  static constexpr std::size_t kMostKept = 512;
  static constexpr int kMostReported = 32;

  void add(const StackSample& sample, Nanos weight);

  /// The deepest frame of the program's own code that is in over half of the samples, or with none, of a dependency.
  /// For `repetition` it is the outermost instead: the callback itself.
  [[nodiscard]] std::optional<v1::Frame> culprit(bool repetition) const;

  /// Adds the stacks, and the request if over half of the samples name the same one.
  void describe(v1::Incident& incident) const;

 private:
  struct Entry {
    v1::Stack stack;
    std::size_t callback_depth;  ///< How many of its frames lie inside the loop's call of the callback.
    bool has_exact_lines;
  };

  void refine_line(v1::Frame& culprit) const;

  std::map<std::string, Entry> by_frames_;
  std::optional<v1::Stack> afterwards_;
  std::map<std::string, std::pair<v1::Request, double>> requests_;
  double seconds_ = 0;
};

}  // namespace loopscope
