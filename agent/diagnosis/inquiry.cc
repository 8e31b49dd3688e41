#include "agent/diagnosis/inquiry.h"

#include <algorithm>

#include "agent/diagnosis/system_calls.h"

namespace loopscope {
namespace {

using namespace std::chrono_literals;
using segment::Queue;

/// The helper thread answers within a millisecond, unless the whole process is frozen.
constexpr Nanos kFrozenAfter = 200ms;
constexpr Nanos kSlowestSampling = 1s;

/// Every tick at first, then about a hundred samples for each doubling of the stall's age.
Nanos sampling_interval(Nanos age) { return std::min(age / 100, kSlowestSampling); }

}  // namespace

void Inquiry::look(Instant at, const segment::Segment& untrusted, const std::optional<ThreadReading>& thread) {
  if (thread) times_.add(*thread, is_in_debugger_ || (unanswered_since_ && at - *unanswered_since_ > kFrozenAfter));
  for (std::size_t queue = 0; queue < segment::kQueues; ++queue) {
    const std::int32_t depth = untrusted.queues[queue].depth;
    if (depth >= 0) depths_[queue] = std::max(depths_[queue].value_or(0), static_cast<std::uint32_t>(depth));
  }
  // In Node, microtasks are counted by a marker that each sample queues.
  if (std::exchange(was_asked_since_look_, false)) note_refills(untrusted);
}

void Inquiry::note_refills(const segment::Segment& untrusted) {
  const Drains present{untrusted.drained.ticks, untrusted.drained.microtasks, untrusted.queues[Queue::kNextTick].depth,
                       untrusted.queues[Queue::kMicrotasks].depth};
  const std::optional<Drains> last = std::exchange(last_drains_, present);
  if (!last) return;
  // The two words are read a moment apart, so a queue that only drains may seem to have gained an entry or two.
  const auto refilled = [](std::uint32_t ran, std::int64_t growth) {
    return ran > 0 && growth * 2 > -std::int64_t{ran};
  };
  ++refills_.looks;
  refills_.ticks += refilled(present.ticks - last->ticks, present.tick_depth - last->tick_depth) ? 1 : 0;
  refills_.microtasks +=
      refilled(present.microtasks - last->microtasks, present.microtask_depth - last->microtask_depth) ? 1 : 0;
}

bool Inquiry::wants_sample(Instant at, Nanos sample_after) {
  if (at - since_ < sample_after || (last_asked_ && at - *last_asked_ < sampling_interval(at - since_))) return false;
  // A process that does not answer is not asked often, or it would find a pile of requests when it goes on.
  if (unanswered_since_ && at - *last_asked_ < kSlowestSampling) return false;
  last_asked_ = at;
  if (!unanswered_since_) unanswered_since_ = at;
  was_asked_since_look_ = true;
  return true;
}

void Inquiry::add(const segment::Pulse& untrusted) {
  unanswered_since_.reset();
  is_in_debugger_ = untrusted.is_in_debugger != 0;
  constexpr std::int64_t kHighestCall = 1024;
  if (untrusted.system_call >= 0 && untrusted.system_call < kHighestCall) ++system_calls_[untrusted.system_call];
}

void Inquiry::add(const StackSample& sample) {
  // A sample stands for the time since the one before, but not for a gap in which none could be taken.
  const Nanos usual = std::max<Nanos>(sampling_interval(bounded(sample.at - since_)), 20ms);
  stacks_.add(sample, std::clamp<Nanos>(sample.at - last_stack_at_, 1us, usual * 3 / 2));
  if (!sample.is_afterwards) last_stack_at_ = sample.at;
}

void Inquiry::add(const v1::Timer& late) {
  const auto place =
      std::ranges::upper_bound(late_timers_, late.lateness_seconds(), std::greater{}, &v1::Timer::lateness_seconds);
  late_timers_.insert(place, late);
  if (late_timers_.size() > kMostLateTimers) late_timers_.pop_back();
}

Cause Inquiry::cause(const segment::Stall& untrusted, Nanos threshold, bool is_open) const {
  return verdict({.threshold = threshold,
                  .duration = bounded(untrusted.duration),
                  .is_open = is_open,
                  .on_cpu = times_.on_cpu(),
                  .asleep = times_.asleep(),
                  .waiting_for_core = times_.waiting_for_core(),
                  .stopped = times_.stopped(),
                  .knows_system_call = !system_calls_.empty(),
                  .gc = bounded(untrusted.gc),
                  .callbacks = untrusted.callbacks,
                  .longest_callback = bounded(untrusted.longest_callback),
                  .refills = refills_});
}

void Inquiry::describe(Cause cause, v1::Incident& incident) const {
  incident.set_cause(kCauseNames[cause]);
  v1::Evidence& evidence = *incident.mutable_evidence();
  if (times_.on_cpu() + times_.asleep() + times_.waiting_for_core() + times_.stopped() > 0ns) {
    evidence.set_on_cpu_seconds(seconds(times_.on_cpu()));
    evidence.set_asleep_seconds(seconds(times_.asleep()));
    evidence.set_waiting_for_core_seconds(seconds(times_.waiting_for_core()));
    evidence.set_stopped_seconds(seconds(times_.stopped()));
  }
  if (!system_calls_.empty()) {
    const auto commonest = std::ranges::max_element(system_calls_, {}, [](const auto& entry) { return entry.second; });
    evidence.set_system_call(system_call_name(commonest->first));
  }
  for (std::size_t queue = 0; queue < segment::kQueues; ++queue) {
    if (depths_[queue]) (*evidence.mutable_queue_depths())[kQueueNames[queue]] = *depths_[queue];
  }
  incident.mutable_late_timers()->Add(late_timers_.begin(), late_timers_.end());

  // The code that happened to be running when a process was starved or stopped is not at fault, and is not shown.
  if (cause == Cause::kCpuStarved || cause == Cause::kSuspended) {
    incident.clear_longest_callback();
    return;
  }
  stacks_.describe(incident);
  if (!blames_code(cause)) return;
  if (auto culprit = stacks_.culprit(blames_repetition(cause))) *incident.mutable_culprit() = std::move(*culprit);
}

}  // namespace loopscope
