#pragma once

#include <unordered_map>

#include "agent/core/frames.h"

namespace loopscope {

/// Keeps each function and each stack once, so that incidents and profiles compare and share them as pointers. An entry
/// lasts for as long as anything holds it.
class StackTable {
 public:
  /// Also gives each function its origin.
  StackRef intern(Stack stack);
  FunctionRef intern(Function function);
  /// Quicker, for a stack whose functions are of this table already.
  StackRef intern_of_own_functions(Stack stack);

 private:
  template <class Value>
  struct Set {
    std::unordered_multimap<std::size_t, std::weak_ptr<const Value>> by_hash;
    std::size_t sweep_at = 1024;

    std::shared_ptr<const Value> intern(Value value, std::size_t hash);
  };

  Set<Function> functions_;
  Set<Stack> stacks_;
};

}  // namespace loopscope
