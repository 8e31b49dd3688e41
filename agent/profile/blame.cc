#include "agent/profile/blame.h"

#include <span>

namespace loopscope {
namespace {

using Entry = StackTally::Entry;

/// Native stacks go on through the loop itself to main(), which is in every sample and to blame for none. A callback
/// may have run the loop again, so it is the outermost run that counts.
std::span<const Frame> inside_the_loop(const Stack& stack) {
  const auto loop = std::ranges::find_if(stack.rbegin(), stack.rend(), [](const Frame& it) {
    return it.function->module && it.function->name == "uv_run";
  });
  return {stack.begin(), loop == stack.rend() ? stack.end() : std::prev(loop.base())};
}

bool is_own(const Function& function) { return function.origin == Origin::kOwn; }

/// For `repetition`, what awaits the repeated function is left out, unless that function is not the program's.
std::span<const Frame> candidates(const Entry& entry, bool repetition) {
  const std::span<const Frame> frames = answerable(inside_the_loop(*entry.seen.stack));
  const auto awaiting = std::ranges::find_if(frames, &Frame::is_async);
  const bool runs_own = std::any_of(frames.begin(), awaiting, [](const Frame& it) { return is_own(*it.function); });
  return repetition && runs_own ? std::span(frames.begin(), awaiting) : frames;
}

bool is_library(const Function& function) {
  return function.module ? !function.name.empty() : function.origin == Origin::kDependency;
}
bool is_native_alone(const Entry& entry) { return entry.seen.stack->back().function->module.has_value(); }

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
  std::map<const Entry*, const Frame*> frames;

  /// The frame is one of the entry's stack. Only the first of each entry counts.
  void add(const Entry& entry, const Frame* frame) {
    if (!frames.emplace(&entry, frame).second) return;
    weight += seconds(entry.stands_for);
    asleep += part_of(entry, entry.asleep);
    samples += entry.seen.samples;
  }
  static double part_of(const Entry& entry, Nanos part) {
    return seconds(part) * seconds(entry.stands_for) / seconds(entry.seen.weight);
  }

  /// Each part of it that over half of the time has.
  [[nodiscard]] std::optional<Request> request() const {
    const auto common = [this](std::size_t part) {
      std::map<Request, double> weights;
      for (const auto& [entry, frame] : frames) {
        for (const auto& [request, its] : entry->requests[part]) weights[request] += part_of(*entry, its);
      }
      return over_half(weights, weight).value_or(Request{});
    };
    const std::array<Request, 3> parts{common(0), common(1), common(2)};
    if (parts[0].route.empty() && parts[1].path.empty()) return std::nullopt;
    return Request{parts[parts[0].route.empty() ? 1 : 0].method, parts[1].path, parts[2].traceparent, parts[0].route};
  }

  [[nodiscard]] Blocker as_blocker(Nanos whole) const {
    std::map<std::tuple<std::uint32_t, std::uint32_t, bool>, std::pair<double, const Frame*>> lines;
    std::map<FunctionRef, double> calls;
    for (const auto& [entry, frame] : frames) {
      auto& line = lines[{frame->line, frame->column, frame->line_is_definition}];
      line = {line.first + seconds(entry->stands_for), frame};
      const FunctionRef callee = frame != entry->seen.stack->data() ? std::prev(frame)->function : nullptr;
      if (callee && !is_own(*callee) && !frame->function->module && !callee->name.empty())
        calls[callee] += seconds(entry->stands_for);
    }
    const auto heaviest = std::ranges::max_element(lines, {}, [](const auto& line) { return line.second.first; });
    return {*heaviest->second.second, weight / seconds(whole), over_half(calls, weight).value_or(nullptr), request(),
            asleep * 2 > weight ? Cause::kBlockingCall : Cause::kCpu};
  }

  /// Two functions that are each in over half of the samples share some stacks, and those say which calls which.
  [[nodiscard]] bool is_outside(const Account& other) const {
    Nanos balance{};
    for (const auto& [entry, frame] : frames) {
      const auto shared = other.frames.find(entry);
      if (shared != other.frames.end()) balance += frame > shared->second ? entry->stands_for : -entry->stands_for;
    }
    return balance > 0ns;
  }
};

/// Each eligible function's time with that of its callees, and the time in which there was any.
struct WithCallees {
  std::map<const Function*, Account> accounts;
  Nanos eligible{};

  WithCallees(const StackTally& tally, bool (*is_eligible)(const Function&), bool repetition) {
    for (const Entry& entry : tally.entries()) {
      bool has_any = false;
      for (const Frame& frame : candidates(entry, repetition)) {
        if (!is_eligible(*frame.function)) continue;
        accounts[frame.function.get()].add(entry, &frame);
        has_any = true;
      }
      if (has_any) eligible += entry.stands_for;
    }
  }

  [[nodiscard]] std::optional<Blocker> common(Nanos whole, bool repetition) const {
    const Account* best = nullptr;
    for (const auto& [function, account] : accounts) {
      // Between two runs of a repeated callback only the scheduler is on the stack, and those samples say nothing.
      if (account.weight * 2 <= seconds(repetition ? eligible : whole)) continue;
      if (best == nullptr || (repetition ? account.is_outside(*best) : best->is_outside(account))) best = &account;
    }
    return best != nullptr ? std::optional(best->as_blocker(whole)) : std::nullopt;
  }
};

std::optional<Blocker> common_blocker(const StackTally& tally, const WithCallees& own, bool repetition) {
  std::optional<Blocker> found = own.common(tally.whole(), repetition);
  // Where the program's own code was mostly running but no one function was, a library is not to blame.
  if (found || own.eligible * 2 > tally.whole()) return found;
  return WithCallees(tally, &is_library, repetition).common(tally.whole(), repetition);
}

/// Each stack goes to the deepest of its functions that is in a tenth of all, by whichever ways that was reached.
std::map<const Function*, Account> divide(const StackTally& tally, const WithCallees& own) {
  std::map<const Function*, Account> accounts;
  for (const Entry& entry : tally.entries()) {
    const Frame* callee = nullptr;
    for (const Frame& frame : candidates(entry, false)) {
      if (!is_own(*frame.function)) continue;
      if (own.accounts.at(frame.function.get()).weight * 10 < seconds(tally.whole())) {
        callee = &frame;
        continue;
      }
      const bool only_passes_on = callee != nullptr && std::next(callee) != &frame;
      if (!only_passes_on) accounts[frame.function.get()].add(entry, &frame);
      break;
    }
  }
  return accounts;
}

}  // namespace

bool has_own_code(const Stack& stack) {
  return std::ranges::any_of(answerable(inside_the_loop(stack)), [](const Frame& it) { return is_own(*it.function); });
}

std::optional<Frame> common_frame(const StackTally& tally, bool repetition) {
  const auto common = common_blocker(tally, {tally, &is_own, repetition}, repetition);
  return common ? std::optional(common->frame) : std::nullopt;
}

std::vector<Blocker> blockers(const StackTally& tally, bool repetition, std::uint32_t least_samples) {
  const WithCallees own(tally, &is_own, repetition);
  if (repetition || own.eligible * 2 <= tally.whole()) {
    if (const auto common = common_blocker(tally, own, repetition)) return {*common};
    Nanos in_native_code_alone{};
    for (const Entry& entry : tally.entries()) in_native_code_alone += is_native_alone(entry) ? entry.stands_for : 0ns;
    // The program's code may drive Node's JavaScript, but not what runs with no JavaScript at all.
    if (repetition || in_native_code_alone * 2 > tally.whole()) return {};
  }
  std::vector<Blocker> found;
  for (const auto& [function, account] : divide(tally, own)) {
    const Blocker blocker = account.as_blocker(tally.whole());
    if (blocker.share > 0.5 || (blocker.share >= 0.1 && account.samples >= least_samples)) found.push_back(blocker);
  }
  std::ranges::sort(found, std::greater{},
                    [](const Blocker& it) { return std::tie(it.share, it.frame.function->name); });
  return found;
}

std::optional<Frame> driver(const StackTally& tally) {
  std::map<const Function*, Account> accounts;
  Nanos in_runtime{};
  for (const Entry& entry : tally.entries()) {
    const std::span<const Frame> stack = candidates(entry, true);
    if (is_native_alone(entry)) continue;
    const auto own = std::ranges::find(stack.rbegin(), stack.rend(), Origin::kOwn, &Frame::origin);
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
  all.weight = seconds(tally.whole());
  return all.request();
}

}  // namespace loopscope
