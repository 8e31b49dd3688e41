#pragma once

#include <map>
#include <set>

#include "agent/core/events.h"

namespace loopscope {

/// For `run --fail-on-stall`: the places at which the program's own code has blocked a loop.
class Gate {
 public:
  /// Each of `allowed` is a function, a file, a folder or `file:line`, and may have `*` in it.
  Gate(Nanos threshold, std::vector<std::string> allowed) : threshold_(threshold), allowed_(std::move(allowed)) {}

  void add(const Event& event);
  /// After the last event.
  void conclude();
  [[nodiscard]] bool has_failed() const { return !places_.empty(); }
  /// A loop was blocked, and something kept its probe from taking stacks.
  [[nodiscard]] bool was_blind() const;
  [[nodiscard]] std::string verdict() const;

 private:
  struct Place {
    std::string function;
    std::string call;
    Nanos longest{};
    double share = 0;  ///< Of that block.
    std::uint64_t times = 0;
  };

  [[nodiscard]] bool is_allowed(const Stack& stack) const;
  void judge(const Incident& incident);
  void judge(const OwnBlock& block);

  Nanos threshold_;
  std::vector<std::string> allowed_;
  std::map<std::string, std::shared_ptr<const Incident>> open_;
  std::map<std::string, Place> places_;  ///< By `file:line`.
  std::set<LoopRef> hindered_;
  std::set<LoopRef> with_unseen_stall_;
  std::uint64_t allowed_blocks_ = 0;
};

}  // namespace loopscope
