#include "agent/profile/blame.h"

#include <set>

namespace loopscope {
namespace {

using Entry = StackTally::Entry;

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

template <class Key>
std::optional<Key> over_half(const std::map<Key, double>& weights, double whole) {
  const auto found = std::ranges::find_if(weights, [whole](const auto& entry) { return entry.second * 2 > whole; });
  return found != weights.end() ? std::optional(found->first) : std::nullopt;
}

/// What has been put down to one function, in seconds.
struct Account {
  double weight = 0;
  double asleep = 0;
  std::uint32_t samples = 0;
  std::map<std::pair<std::uint32_t, bool>, std::pair<double, const Frame*>> lines;
  std::map<FunctionRef, double> calls;
  std::map<Request, double> requests;

  /// The frame is one of the entry's stack.
  void add(const Entry& entry, const Frame* frame) {
    const double added = seconds(entry.stands_for);
    const double scale = added / seconds(entry.seen.weight);
    weight += added;
    asleep += seconds(entry.asleep) * scale;
    samples += entry.seen.samples;
    auto& line = lines[{frame->line, frame->line_is_definition}];
    line = {line.first + added, frame};
    for (const auto& [request, its] : entry.requests) requests[request] += seconds(its) * scale;
    const FunctionRef callee = frame != entry.seen.stack->data() ? std::prev(frame)->function : nullptr;
    if (callee && !is_own(*callee) && !callee->module && !callee->name.empty()) calls[callee] += added;
  }

  [[nodiscard]] Blocker as_blocker(Nanos whole) const {
    const Frame* frame =
        std::ranges::max_element(lines, {}, [](const auto& line) { return line.second.first; })->second.second;
    return {*frame, weight / seconds(whole), over_half(calls, weight).value_or(nullptr), over_half(requests, weight),
            asleep * 2 > weight ? Cause::kBlockingCall : Cause::kCpu};
  }
};

/// The innermost first.
std::vector<const Frame*> own_frames(const Entry& entry) {
  std::vector<const Frame*> frames;
  for (const Frame& frame : *entry.seen.stack) {
    if (is_the_loop(frame)) break;
    if (is_own(*frame.function)) frames.push_back(&frame);
  }
  return frames;
}

/// Each stack goes to the deepest of its functions that is in a tenth of all, by whichever ways that was reached.
std::map<const Function*, Account> divide(const StackTally& tally) {
  std::map<const Function*, Nanos> with_callees;
  for (const Entry& entry : tally.entries()) {
    std::set<const Function*> seen;
    for (const Frame* frame : own_frames(entry)) seen.insert(frame->function.get());
    for (const Function* function : seen) with_callees[function] += entry.stands_for;
  }
  const auto is_large = [&](const Frame* it) { return with_callees[it->function.get()] * 10 >= tally.whole(); };
  std::map<const Function*, Account> accounts;
  for (const Entry& entry : tally.entries()) {
    const std::vector<const Frame*> frames = own_frames(entry);
    const auto large = std::ranges::find_if(frames, is_large);
    if (large == frames.end()) continue;
    const bool only_passes_on = large != frames.begin() && std::next(*std::prev(large)) != *large;
    if (!only_passes_on) accounts[(*large)->function.get()].add(entry, *large);
  }
  return accounts;
}

Blocker whole_of(const StackTally& tally, const Frame& common) {
  Account account;
  for (const Entry& entry : tally.entries()) {
    const auto frame = std::ranges::find(*entry.seen.stack, common.function, &Frame::function);
    if (frame != entry.seen.stack->end()) account.add(entry, &*frame);
  }
  return account.as_blocker(tally.whole());
}

}  // namespace

std::optional<Frame> common_frame(const StackTally& tally, bool repetition) {
  for (const auto is_eligible : {&is_own, &is_library}) {
    std::map<const Function*, Candidate> candidates;
    Nanos eligible{};
    for (const Entry& entry : tally.entries()) {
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
      if (candidate.weight * 2 <= (repetition ? eligible : tally.whole())) continue;
      if (best == nullptr || (repetition ? is_outside(candidate, *best) : is_outside(*best, candidate)))
        best = &candidate;
    }
    if (best != nullptr) {
      return *std::ranges::max_element(best->lines, {}, [](const auto& line) {
                return line.second.first;
              })->second.second;
    }
    // Where the program's own code was mostly running but no one function was, a library is not to blame.
    if (eligible * 2 > tally.whole()) break;
  }
  return std::nullopt;
}

std::vector<Blocker> blockers(const StackTally& tally, bool repetition) {
  Nanos in_own_code{};
  Nanos in_native_code_alone{};
  for (const Entry& entry : tally.entries()) {
    if (!own_frames(entry).empty()) {
      in_own_code += entry.stands_for;
    } else if (entry.seen.stack->front().function->module) {
      in_native_code_alone += entry.stands_for;
    }
  }
  if (repetition || in_own_code * 2 <= tally.whole()) {
    if (const auto common = common_frame(tally, repetition)) return {whole_of(tally, *common)};
    // The program's code may drive Node's JavaScript, but not what runs with no JavaScript at all.
    if (repetition || in_native_code_alone * 2 > tally.whole()) return {};
  }
  std::vector<Blocker> found;
  for (const auto& [function, account] : divide(tally)) {
    const Blocker blocker = account.as_blocker(tally.whole());
    // One sample among others may have been served a moment late, in the wrong function.
    if (blocker.share > 0.5 || (blocker.share >= 0.1 && account.samples > 1)) found.push_back(blocker);
  }
  std::ranges::sort(found, std::greater{},
                    [](const Blocker& it) { return std::tie(it.share, it.frame.function->name); });
  return found;
}

std::optional<Frame> driver(const StackTally& tally) {
  std::map<const Function*, Account> accounts;
  Nanos in_runtime{};
  for (const Entry& entry : tally.entries()) {
    const Stack& stack = *entry.seen.stack;
    if (stack.front().function->module) continue;
    const auto own = std::ranges::find(stack.rbegin(), stack.rend(), Origin::kOwn,
                                       [](const Frame& it) { return it.function->origin; });
    if (own == stack.rend()) {
      in_runtime += entry.stands_for;
    } else {
      accounts[own->function.get()].add(entry, &*own);
    }
  }
  const auto heaviest = std::ranges::max_element(accounts, {}, [](const auto& it) { return it.second.weight; });
  if (heaviest == accounts.end() || in_runtime * 2 <= tally.whole()) return std::nullopt;
  return heaviest->second.as_blocker(tally.whole()).frame;
}

std::optional<Request> common_request(const StackTally& tally) {
  Account all;
  for (const Entry& entry : tally.entries()) all.add(entry, entry.seen.stack->data());
  return over_half(all.requests, seconds(tally.whole()));
}

}  // namespace loopscope
