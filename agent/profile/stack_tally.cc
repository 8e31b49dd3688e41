#include "agent/profile/stack_tally.h"

namespace loopscope {

void StackTally::add(const Sample& sample, std::uint32_t count) {
  whole_ += sample.weight;
  if (!sample.stack || sample.weight == 0ns) return;
  auto entry =
      std::ranges::find(entries_, sample.stack, [](const Entry& it) -> const StackRef& { return it.seen.stack; });
  if (entry == entries_.end()) entry = entries_.insert(entry, {{sample.stack}, 0ns, 0ns});
  entry->seen.samples += count;
  entry->seen.weight += sample.weight;
  entry->stands_for += sample.weight;
  if (sample.is_blocked) entry->asleep += sample.weight;
  if (sample.request) {
    // Of more than these, none would be certain.
    constexpr std::size_t kMostRequests = 16;
    const auto& [method, path, traceparent, route] = *sample.request;
    const std::array<Request, 3> parts{{{method, "", "", route}, {method, path, ""}, {"", "", traceparent}}};
    for (std::size_t index = 0; index < parts.size(); ++index) {
      auto& weights = entry->requests[index];
      if (weights.size() < kMostRequests || weights.contains(parts[index])) weights[parts[index]] += sample.weight;
    }
  }
  if (entries_.size() > most_kept_) thin_out();
}

/// One of the two lightest stacks takes over the other's weight, with a chance that goes by its own. That leaves each
/// function's share right on average, however many stacks there are.
void StackTally::thin_out() {
  const auto lightest = entries_.rbegin();
  std::ranges::partial_sort(lightest, lightest + 2, entries_.rend(), {}, &Entry::stands_for);
  const Nanos both = lightest[0].stands_for + lightest[1].stands_for;
  if (Nanos{std::uniform_int_distribution<Nanos::rep>(0, both.count())(random_)} < lightest[0].stands_for) {
    lightest[1] = lightest[0];
  }
  lightest[1].stands_for = both;
  entries_.pop_back();
}

std::vector<WeightedStack> StackTally::stacks() const {
  std::vector<WeightedStack> stacks;
  stacks.reserve(entries_.size());
  for (const Entry& entry : entries_) stacks.push_back({entry.seen.stack, entry.seen.samples, entry.stands_for});
  std::ranges::stable_sort(stacks, std::greater{}, &WeightedStack::weight);
  return stacks;
}

std::vector<WeightedStack> StackTally::standing_for_all() const {
  std::vector<WeightedStack> stacks;
  stacks.reserve(entries_.size());
  for (const Entry& entry : entries_) stacks.push_back({entry.seen.stack, entry.seen.samples, entry.stands_for});
  return stacks;
}

}  // namespace loopscope
