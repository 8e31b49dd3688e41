#pragma once

#include "agent/core/incident.h"
#include "agent/profile/stack_tally.h"

namespace loopscope {

/// Tells the program's own work in one iteration from the loading of modules, from a test runner's work, and from
/// waiting for a core. It counts only the time between two samples of that work, so it errs on the short side.
class OwnWork {
 public:
  explicit OwnWork(Nanos threshold) : threshold_(threshold) {}

  /// In the order in which they were taken.
  void add(const Sample& sample);

  [[nodiscard]] std::vector<OwnBlock> blocks() const;
  /// The samples of that work, each with its whole weight.
  [[nodiscard]] const StackTally& samples() const { return all_; }

 private:
  [[nodiscard]] bool is_block() const;
  void end_stretch();

  Nanos threshold_;
  StackTally all_;
  std::vector<OwnBlock> blocks_;
  StackTally stretch_;
  std::optional<Sample> last_;  ///< If that was of the stretch.
  Nanos unexplained_{};         ///< Since then.
  bool is_under_runner_ = false;
  FunctionRef outermost_;
  std::uint64_t microtasks_ = 0;
};

}  // namespace loopscope
