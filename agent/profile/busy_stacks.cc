#include "agent/profile/busy_stacks.h"

namespace loopscope {

void BusyStacks::add(const BusyLabels& labels, const WeightedStack& seen) {
  const auto [entry, is_new] = all_[labels].try_emplace(seen.stack, WeightedStack{seen.stack});
  entry->second.samples += seen.samples;
  entry->second.weight = bounded(entry->second.weight + seen.weight);
  whole_ = bounded(whole_ + seen.weight);
  size_ += is_new ? 1 : 0;
}

void BusyStacks::merge_lighter_than(Nanos least) {
  size_ = 0;
  for (auto& [labels, stacks] : all_) {
    ByStack kept;
    WeightedStack merged;
    for (const auto& [stack, seen] : stacks) {
      if (!stack || seen.weight >= least) {
        kept[stack] = seen;
        continue;
      }
      merged.samples += seen.samples;
      merged.weight += seen.weight;
      if (std::uniform_int_distribution<Nanos::rep>(0, merged.weight.count())(random_) <= seen.weight.count())
        merged.stack = stack;
      if (merged.weight < least) continue;
      kept.emplace(merged.stack, merged);
      merged = {};
    }
    if (merged.stack) kept.emplace(merged.stack, merged);
    stacks = std::move(kept);
    size_ += stacks.size();
  }
}

}  // namespace loopscope
