#include "agent/profile/stack_table.h"

namespace loopscope {

template <class Value>
std::shared_ptr<const Value> StackTable::Set<Value>::intern(Value value, std::size_t hash) {
  for (auto [entry, end] = by_hash.equal_range(hash); entry != end; ++entry) {
    if (auto known = entry->second.lock(); known && *known == value) return known;
  }
  if (by_hash.size() >= sweep_at) {
    std::erase_if(by_hash, [](const auto& entry) { return entry.second.expired(); });
    sweep_at = by_hash.size() * 2 + 1024;
  }
  auto added = std::make_shared<const Value>(std::move(value));
  by_hash.emplace(hash, added);
  return added;
}

FunctionRef StackTable::intern(Function function) {
  const std::hash<std::string> of_text;
  function.origin = origin_of(function);
  const std::size_t hash = of_text(function.name) * 31 + of_text(function.file) + function.definition.value_or(0);
  return functions_.intern(std::move(function), hash);
}

StackRef StackTable::intern(Stack stack) {
  for (Frame& frame : stack) frame.function = intern(*frame.function);
  return intern_of_own_functions(std::move(stack));
}

StackRef StackTable::intern_of_own_functions(Stack stack) {
  std::size_t hash = 0;
  for (const Frame& frame : stack) {
    hash = (hash * 31 + std::hash<FunctionRef>{}(frame.function)) * 31 + frame.position() + frame.column;
  }
  return stacks_.intern(std::move(stack), hash);
}

}  // namespace loopscope
