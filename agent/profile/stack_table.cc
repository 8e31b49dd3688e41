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

StackRef StackTable::intern(Stack stack) {
  const std::hash<std::string> of_text;
  std::size_t hash = 0;
  for (Frame& frame : stack) {
    Function function = *frame.function;
    function.origin = origin_of(function);
    const std::size_t of_function =
        of_text(function.name) * 31 + of_text(function.file) + function.definition.value_or(0);
    frame.function = functions_.intern(std::move(function), of_function);
    hash = (hash * 31 + of_function) * 31 + frame.position() + frame.column;
  }
  return stacks_.intern(std::move(stack), hash);
}

}  // namespace loopscope
