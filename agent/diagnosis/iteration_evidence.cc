#include "agent/diagnosis/iteration_evidence.h"

#include <span>
#include <utility>

namespace loopscope {
namespace {

constexpr std::size_t kMostLateTimers = 10;
/// The helper thread answers within a millisecond, unless the whole process is frozen.
constexpr Nanos kFrozenAfter = 200ms;
constexpr Nanos kSlowestSampling = 1s;

/// Of an iteration that is not followed. In the end it gives about a hundred samples for each doubling of its age.
Nanos sampling_interval(Nanos age, Nanos sample_after) {
  return std::clamp(age / 100, std::min<Nanos>(sample_after / 3, 15ms), kSlowestSampling);
}

}  // namespace

bool IterationEvidence::inspect(const Reading& reading, const std::optional<ThreadReading>& thread, Nanos sample_after,
                                bool is_followed, int thinning) {
  const Instant at = reading.at;
  if (thread) timer_.add(*thread, is_in_debugger_ || (unanswered_since_ && at - *unanswered_since_ > kFrozenAfter));
  std::ranges::transform(depths_, reading.depths, depths_.begin(), std::ranges::max);
  // In Node, microtasks are counted by a marker that each sample queues.
  if (std::exchange(has_just_asked_, false)) count_refills(reading);

  const Nanos age = at - since_;
  const Nanos interval = std::min(sampling_interval(age, sample_after) * thinning, kSlowestSampling);
  if (!is_followed && (age < sample_after || at - last_asked_ < interval)) return false;
  // A process that does not answer is not asked often, or it would find a pile of requests when it goes on.
  if (unanswered_since_ && at - last_asked_ < kSlowestSampling) return false;
  last_asked_ = at;
  if (!unanswered_since_) unanswered_since_ = at;
  return has_just_asked_ = true;
}

void IterationEvidence::count_refills(const Reading& reading) {
  const Drains present{reading.queues_read_at, reading.ticks_run, reading.microtasks_run,
                       reading.depths[Queue::kNextTick].value_or(0), reading.depths[Queue::kMicrotasks].value_or(0)};
  const std::optional<Drains> last = std::exchange(last_drains_, present);
  if (!last || last->read_at == present.read_at) return;
  // The two words are read a moment apart, so a queue that only drains may seem to have gained an entry or two.
  const auto refilled = [](std::uint32_t ran, std::int64_t growth) {
    return ran > 0 && growth * 2 > -std::int64_t{ran};
  };
  ++refills_.looks;
  refills_.ticks += refilled(present.ticks - last->ticks, present.tick_depth - last->tick_depth) ? 1 : 0;
  refills_.microtasks +=
      refilled(present.microtasks - last->microtasks, present.microtask_depth - last->microtask_depth) ? 1 : 0;
}

void IterationEvidence::add(const SampleReply& reply) {
  unanswered_since_.reset();
  is_in_debugger_ = reply.is_in_debugger;
  if (!reply.system_call.empty()) ++system_calls_[{reply.system_call, reply.stream}];
  ++waits_[reply.wait];
}

/// The kernel's figures do not say what a sleep was for. And on a busy machine they count some waiting for a core as
/// sleep.
Nanos IterationEvidence::asleep_for(Wait wait) const {
  int replies = 0;
  for (const auto& [kind, count] : waits_) replies += count;
  if (!waits_.contains(wait)) return {};
  return std::min(timer_.times().asleep, timer_.times().observed() / replies * waits_.at(wait));
}

void IterationEvidence::add_late_timer(const Span& timer) {
  const auto lateness = [](const Span& span) { return span.work.duration; };
  late_timers_.insert(std::ranges::upper_bound(late_timers_, lateness(timer), std::greater{}, lateness), timer);
  if (late_timers_.size() > kMostLateTimers) late_timers_.pop_back();
}

Cause IterationEvidence::cause(const Iteration& iteration, bool would_grow, const MemoryEvidence& memory) const {
  const Cause of_whole = verdict({threshold_, iteration.duration, would_grow, timer_.times(), !waits_.empty(),
                                  asleep_for(Wait::kCall), asleep_for(Wait::kPage), asleep_for(Wait::kCollector),
                                  iteration.gc, iteration.callbacks, iteration.longest_callback.duration, refills_,
                                  iteration.phases[Phase::kPoll], depths_[Queue::kReadyIo].value_or(0), memory});
  if (!is_one_call(of_whole) || !both_ran_and_slept()) return of_whole;
  const std::vector<Blocker> found = blockers(stacks_, false);
  return found.empty() ? of_whole : found.front().cause;
}

bool IterationEvidence::both_ran_and_slept() const {
  const Nanos ran = timer_.times().on_cpu;
  const Nanos slept = asleep_for(Wait::kCall);
  return std::min(ran, slept) * 10 >= ran + slept;
}

void IterationEvidence::describe(Incident& incident) const {
  incident.times = timer_.times();
  incident.paging = asleep_for(Wait::kPage);
  incident.depths = depths_;
  incident.late_timers = late_timers_;
  const auto commonest = std::ranges::max_element(system_calls_, {}, [](const auto& entry) { return entry.second; });
  if (commonest != system_calls_.end()) std::tie(incident.system_call, incident.stream) = commonest->first;

  const bool has_long_callback = incident.iteration->longest_callback.duration >= threshold_;
  const Fault fault = fault_of(incident.cause, incident.memory);
  if (fault >= Fault::kBystanders) incident.iteration->longest_callback = {};
  if (fault == Fault::kNone) return;
  if (incident.cause != Cause::kOverload || has_long_callback) incident.own_blocks = own_.blocks();
  incident.stacks = stacks_.stacks();
  incident.other_stacks = stacks_.whole();
  for (const WeightedStack& stack : incident.stacks) incident.other_stacks -= stack.weight;
  if (fault == Fault::kBystanders) return;
  if (incident.cause != Cause::kOverload) incident.request = common_request(stacks_);
  if (fault == Fault::kUnknown) return;
  if (incident.phase == Phase::kStartup && is_one_call(incident.cause) && !incident.own_blocks.empty())
    return blame_own_work(incident);

  incident.blame = blockers(stacks_, fault == Fault::kRepetition);
  // Node's own native code is described in words instead.
  std::erase_if(incident.blame, [&](const Blocker& it) {
    return it.frame.function->module && it.frame.function->origin == Origin::kRuntime &&
           incident.loop->process.runtime == "node";
  });
  if (incident.blame.empty()) return void(incident.driver = driver(stacks_));
  const bool causes_differ = is_one_call(incident.cause) && both_ran_and_slept();
  for (Blocker& blocker : std::span(incident.blame).first(causes_differ ? 1 : incident.blame.size()))
    blocker.cause = incident.cause;
  incident.culprit = incident.blame.front().frame;
  incident.request = incident.blame.front().request;
}

/// Loading may have taken longer, but that is what start-up is for.
void IterationEvidence::blame_own_work(Incident& startup) const {
  startup.blame = blockers(own_.samples(), false);
  for (Blocker& blocker : startup.blame) blocker.share *= seconds(own_.samples().whole()) / seconds(stacks_.whole());
  if (startup.blame.empty()) return;
  startup.cause = startup.blame.front().cause;
  startup.culprit = startup.blame.front().frame;
}

}  // namespace loopscope
