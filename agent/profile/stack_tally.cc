#include "agent/profile/stack_tally.h"

namespace loopscope {
namespace {

/// During a native call, a function's line may be only that of its definition. The stack taken just after it has the
/// calling lines, of those functions that are still in the same call. The innermost one may have only just been
/// entered, so its caller may have moved on.
Stack with_lines(const Stack& afterwards, Stack during) {
  const auto innermost = std::prev(afterwards.rend());
  auto from = afterwards.rbegin();
  Frame* caller = nullptr;
  for (auto frame = during.rbegin(); frame != during.rend(); ++frame) {
    // It may skip inlined functions, which `during` lacks.
    const auto match = std::ranges::find(from, innermost, frame->function, &Frame::function);
    if (match == innermost) break;
    if (caller != nullptr) *caller = *std::prev(from);
    caller = &*frame;
    from = std::next(match);
  }
  return during;
}

}  // namespace

void StackTally::add(const Sample& sample, Nanos weight) {
  if (!sample.stack) return;
  if (sample.is_afterwards) return end_native_call(sample.native_call == native_call_ ? sample.stack.get() : nullptr);
  if (sample.native_call != native_call_) end_native_call(nullptr);
  native_call_ = sample.native_call;
  whole_ += weight;
  Entry entry{{sample.stack, 1, weight}, weight, native_call_ != 0, sample.is_asleep ? weight : 0ns};
  if (sample.request) entry.requests[*sample.request] = weight;
  merge(entry);
}

void StackTally::merge(const Entry& entry) {
  const auto same = std::ranges::find_if(entries_, [&](const Entry& kept) {
    return kept.seen.stack == entry.seen.stack && kept.awaits_lines == entry.awaits_lines;
  });
  if (same == entries_.end()) {
    entries_.push_back(entry);
    if (entries_.size() > most_kept_) thin_out();
    return;
  }
  same->seen.samples += entry.seen.samples;
  same->seen.weight += entry.seen.weight;
  same->stands_for += entry.stands_for;
  same->asleep += entry.asleep;
  // Of more than these, none would be certain.
  constexpr std::size_t kMostRequests = 8;
  for (const auto& [request, weight] : entry.requests) {
    if (same->requests.size() < kMostRequests || same->requests.contains(request)) same->requests[request] += weight;
  }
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

void StackTally::end_native_call(const Stack* afterwards) {
  const auto waiting = std::ranges::partition(entries_, std::logical_not{}, &Entry::awaits_lines);
  std::vector<Entry> ended(waiting.begin(), waiting.end());
  entries_.erase(waiting.begin(), waiting.end());
  for (Entry& entry : ended) {
    if (afterwards != nullptr) entry.seen.stack = table_->intern(with_lines(*afterwards, *entry.seen.stack));
    entry.awaits_lines = false;
    merge(entry);
  }
}

std::vector<WeightedStack> StackTally::stacks() const {
  std::vector<WeightedStack> stacks;
  std::ranges::transform(entries_, std::back_inserter(stacks), &Entry::seen);
  std::ranges::stable_sort(stacks, std::greater{}, &WeightedStack::weight);
  return stacks;
}

}  // namespace loopscope
