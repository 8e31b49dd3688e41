#include "agent/diagnosis/stack_tally.h"

#include <algorithm>
#include <functional>
#include <set>
#include <vector>

#include "exporters/text/phrases.h"

namespace loopscope {
namespace {

using text::function_key;

bool is_dependency(const v1::Frame& frame) {
  return frame.has_module() ? !frame.function().empty() : frame.file().find("node_modules/") != std::string::npos;
}

/// Native stacks go on through the loop itself to main(), which is in every sample and to blame for none.
std::size_t callback_depth(const v1::Stack& stack) {
  const auto is_the_loop = [](const v1::Frame& frame) { return frame.has_module() && frame.function() == "uv_run"; };
  return static_cast<std::size_t>(std::ranges::find_if(stack.frames(), is_the_loop) - stack.frames().begin());
}

struct Candidate {
  double seconds = 0;
  /// By the weight of each stack, which also tells them apart. Counted from the innermost frame.
  std::map<const double*, std::size_t> depths;
  std::map<std::uint32_t, std::pair<double, const v1::Frame*>> lines;
};

/// Two functions that are each in over half of the samples share some stacks, and those say which calls which.
bool is_outside(const Candidate& one, const Candidate& other) {
  double balance = 0;
  for (const auto& [weight, depth] : one.depths) {
    const auto shared = other.depths.find(weight);
    if (shared != other.depths.end()) balance += depth > shared->second ? *weight : -*weight;
  }
  return balance > 0;
}

/// During a native call only the line that defines each function is known. The stack taken just after it has the
/// calling lines, of those functions that are still in the same call. The innermost one may have only just been
/// entered, so its caller may have moved on.
void take_lines(const v1::Stack& afterwards, v1::Stack& during) {
  const auto& later = afterwards.frames();
  const auto innermost = std::prev(later.rend());
  auto from = later.rbegin();
  v1::Frame* caller = nullptr;
  for (int index = during.frames_size(); index-- > 0;) {
    v1::Frame& frame = *during.mutable_frames(index);
    // It may skip inlined functions, which `during` lacks.
    const auto match = std::ranges::find(from, innermost, function_key(frame), function_key);
    if (match == innermost) return;
    if (caller != nullptr) *caller = *std::prev(from);
    caller = &frame;
    from = std::next(match);
  }
}

}  // namespace

void StackTally::add(const StackSample& sample, Nanos weight) {
  if (sample.stack.frames().empty()) return;
  if (sample.is_afterwards) return end_native_call(sample.native_call == native_call_ ? &sample.stack : nullptr);
  if (sample.native_call != native_call_) end_native_call(nullptr);
  native_call_ = sample.native_call;

  v1::Stack stack = sample.stack;
  // With a line, the exact instruction would only split equal stacks.
  for (v1::Frame& frame : *stack.mutable_frames()) {
    if (frame.line() != 0) frame.clear_offset();
  }
  stack.set_samples(1);
  stack.set_seconds(seconds(weight));
  seconds_ += seconds(weight);
  merge(std::move(stack), seconds(weight), native_call_ != 0);

  if (!sample.request) return;
  if (requests_.size() > most_kept_) {
    requests_.erase(std::ranges::min_element(requests_, {}, [](const auto& entry) { return entry.second.second; }));
  }
  auto& [request, its_seconds] = requests_[sample.request->SerializeAsString()];
  request = *sample.request;
  its_seconds += seconds(weight);
}

std::optional<v1::Frame> StackTally::culprit(bool repetition) const {
  const std::array<std::function<bool(const v1::Frame&)>, 2> tiers{&v1::Frame::is_own, &is_dependency};
  for (const auto& is_eligible : tiers) {
    std::map<std::string, Candidate> candidates;
    double eligible_seconds = 0;
    for (const auto& [key, entry] : by_frames_) {
      std::set<std::string> seen;
      for (std::size_t depth = 0; depth < entry.callback_depth; ++depth) {
        const v1::Frame& frame = entry.stack.frames(static_cast<int>(depth));
        if (!is_eligible(frame) || !seen.insert(function_key(frame)).second) continue;
        Candidate& candidate = candidates[function_key(frame)];
        candidate.seconds += entry.weight;
        candidate.depths[&entry.weight] = depth;
        auto& line = candidate.lines[frame.line()];
        line = {line.first + entry.weight, &frame};
      }
      if (!seen.empty()) eligible_seconds += entry.weight;
    }

    // Between two runs of a repeated callback only the scheduler is on the stack, and those samples say nothing.
    const double whole = repetition ? eligible_seconds : seconds_;
    const Candidate* best = nullptr;
    for (const auto& [function, candidate] : candidates) {
      if (candidate.seconds * 2 <= whole) continue;
      if (best == nullptr || (repetition ? is_outside(candidate, *best) : is_outside(*best, candidate)))
        best = &candidate;
    }
    if (best != nullptr) {
      const auto line = std::ranges::max_element(best->lines, {}, [](const auto& entry) { return entry.second.first; });
      return *line->second.second;
    }
    // Where the program's own code was mostly running but no one function was, a library is not to blame.
    if (eligible_seconds * 2 > seconds_) break;
  }
  return std::nullopt;
}

void StackTally::merge(v1::Stack stack, double weight, bool awaits_lines) {
  const auto [samples, its_seconds] = std::pair(stack.samples(), stack.seconds());
  stack.clear_samples();
  stack.clear_seconds();
  const Key key{awaits_lines, stack.SerializeAsString()};
  const std::size_t depth = callback_depth(stack);
  Entry& kept = by_frames_.try_emplace(key, Entry{std::move(stack), depth}).first->second;
  kept.stack.set_samples(kept.stack.samples() + samples);
  kept.stack.set_seconds(kept.stack.seconds() + its_seconds);
  kept.weight += weight;
  if (by_frames_.size() > most_kept_) thin_out();
}

/// One of the two lightest stacks takes over the other's weight, with a chance that goes by its own. That leaves each
/// function's share right on average, however many stacks there are.
void StackTally::thin_out() {
  std::vector<decltype(by_frames_)::iterator> entries;
  for (auto entry = by_frames_.begin(); entry != by_frames_.end(); ++entry) entries.push_back(entry);
  std::ranges::partial_sort(entries, entries.begin() + 2, {}, [](const auto& entry) { return entry->second.weight; });
  const double both = entries[0]->second.weight + entries[1]->second.weight;
  if (std::uniform_real_distribution(0.0, both)(random_) >= entries[0]->second.weight)
    std::swap(entries[0], entries[1]);
  entries[0]->second.weight = both;
  by_frames_.erase(entries[1]);
}

void StackTally::end_native_call(const v1::Stack* afterwards) {
  while (!by_frames_.empty() && by_frames_.rbegin()->first.first) {
    Entry entry = std::move(by_frames_.extract(std::prev(by_frames_.end())).mapped());
    if (afterwards != nullptr) take_lines(*afterwards, entry.stack);
    merge(std::move(entry.stack), entry.weight, false);
  }
}

std::vector<const v1::Stack*> StackTally::stacks() const {
  std::vector<const v1::Stack*> stacks;
  stacks.reserve(by_frames_.size());
  for (const auto& [key, entry] : by_frames_) stacks.push_back(&entry.stack);
  std::ranges::sort(stacks, std::greater{}, &v1::Stack::seconds);
  return stacks;
}

void StackTally::describe(v1::Incident& incident) const {
  double reported = 0;
  for (const v1::Stack* stack : stacks()) {
    if (incident.stacks_size() == kMostReported) break;
    *incident.add_stacks() = *stack;
    reported += stack->seconds();
  }
  if (incident.stacks_size() == kMostReported) incident.set_other_stacks_seconds(std::max(seconds_ - reported, 0.0));
  for (const auto& [key, tally] : requests_) {
    if (tally.second * 2 > seconds_) *incident.mutable_request() = tally.first;
  }
}

}  // namespace loopscope
