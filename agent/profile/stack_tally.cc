#include "agent/profile/stack_tally.h"

#include <set>

namespace loopscope {
namespace {

/// Native stacks go on through the loop itself to main(), which is in every sample and to blame for none.
bool is_the_loop(const Frame& frame) { return frame.function->module && frame.function->name == "uv_run"; }

bool is_own(const Function& function) { return function.origin == Origin::kOwn; }
bool is_library(const Function& function) {
  return function.module ? !function.name.empty() : function.origin == Origin::kDependency;
}

struct Candidate {
  Nanos weight{};
  /// By the weight of each stack, which also tells them apart. Counted from the innermost frame.
  std::map<const Nanos*, std::size_t> depths;
  std::map<std::uint32_t, std::pair<Nanos, const Frame*>> lines;
};

/// Two functions that are each in over half of the samples share some stacks, and those say which calls which.
bool is_outside(const Candidate& one, const Candidate& other) {
  Nanos balance{};
  for (const auto& [weight, depth] : one.depths) {
    const auto shared = other.depths.find(weight);
    if (shared != other.depths.end()) balance += depth > shared->second ? *weight : -*weight;
  }
  return balance > 0ns;
}

/// During a native call only the line that defines each function is known. The stack taken just after it has the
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
  merge({{sample.stack, 1, weight}, weight, native_call_ != 0});

  if (!sample.request) return;
  if (requests_.size() > most_kept_) {
    requests_.erase(std::ranges::min_element(requests_, {}, [](const auto& entry) { return entry.second; }));
  }
  requests_[*sample.request] += weight;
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

std::optional<Frame> StackTally::culprit(bool repetition) const {
  for (const auto is_eligible : {&is_own, &is_library}) {
    std::map<const Function*, Candidate> candidates;
    Nanos eligible{};
    for (const Entry& entry : entries_) {
      const Stack& stack = *entry.seen.stack;
      std::set<const Function*> seen;
      for (std::size_t depth = 0; depth < stack.size() && !is_the_loop(stack[depth]); ++depth) {
        const Frame& frame = stack[depth];
        if (!is_eligible(*frame.function) || !seen.insert(frame.function.get()).second) continue;
        Candidate& candidate = candidates[frame.function.get()];
        candidate.weight += entry.stands_for;
        candidate.depths[&entry.stands_for] = depth;
        auto& line = candidate.lines[frame.line];
        line = {line.first + entry.stands_for, &frame};
      }
      if (!seen.empty()) eligible += entry.stands_for;
    }

    // Between two runs of a repeated callback only the scheduler is on the stack, and those samples say nothing.
    const Candidate* best = nullptr;
    for (const auto& [function, candidate] : candidates) {
      if (candidate.weight * 2 <= (repetition ? eligible : whole_)) continue;
      if (best == nullptr || (repetition ? is_outside(candidate, *best) : is_outside(*best, candidate)))
        best = &candidate;
    }
    if (best != nullptr) {
      return *std::ranges::max_element(best->lines, {}, [](const auto& line) {
                return line.second.first;
              })->second.second;
    }
    // Where the program's own code was mostly running but no one function was, a library is not to blame.
    if (eligible * 2 > whole_) break;
  }
  return std::nullopt;
}

std::vector<WeightedStack> StackTally::stacks() const {
  std::vector<WeightedStack> stacks;
  std::ranges::transform(entries_, std::back_inserter(stacks), &Entry::seen);
  std::ranges::stable_sort(stacks, std::greater{}, &WeightedStack::weight);
  return stacks;
}

std::optional<Request> StackTally::request() const {
  const auto found = std::ranges::find_if(requests_, [this](const auto& entry) { return entry.second * 2 > whole_; });
  return found != requests_.end() ? std::optional(found->first) : std::nullopt;
}

}  // namespace loopscope
