#include "agent/diagnosis/stall_detector.h"

#include "agent/diagnosis/iteration_evidence.h"
#include "agent/diagnosis/timeline.h"
#include "agent/profile/few_stacks.h"

namespace loopscope {
namespace {

constexpr std::size_t kRecentSpans = 96;
constexpr std::size_t kRecentDepths = 32;
constexpr std::size_t kTimelineDetail = 128;
/// How far a timeline reaches back from its stall, at most.
constexpr Nanos kLeadIn = 250ms;
constexpr std::size_t kCallbacksBefore = 8;
/// The timers that a stall made late fire in the next iteration at the latest.
constexpr Nanos kWaitForLateTimers = 40ms;
constexpr Nanos kWaitForSymbols = 5s;
constexpr Nanos kOverloadOverAfter = 1s;
constexpr Nanos kFollowFor = 2500ms;
// How much of its time a loop is followed in iterations that are no stalls, and how long at a stretch.
constexpr int kFollowedOneIn = 20;
constexpr Nanos kFollowedAtOnce = 500ms;

}  // namespace

class StallDetector::LongIteration final : public Episode {
 public:
  LongIteration(const StallDetector& detector, Instant start)
      : evidence(start, detector.thresholds_.stall), detector_(detector) {}

  void become_stall(Instant start) {
    const auto& spans = detector_.recent_spans_;
    const auto& depths = detector_.recent_depths_;
    for (const Span& span : spans) {
      if (span.work.kind == WorkKind::kCallback && span.start < start) before_.push_back(span);
      if (before_.size() > kCallbacksBefore) before_.erase(before_.begin());
    }
    // It begins no earlier than what is remembered, so that a blank stretch means a quiet loop.
    Instant from = start - kLeadIn;
    if (spans.size() == kRecentSpans) from = std::max(from, spans.front().end());
    if (depths.size() == kRecentDepths) from = std::max(from, depths.front().since);
    timeline.emplace(std::min(from, start), kTimelineDetail);
    for (const Span& span : spans) timeline->add(span);
    for (const DepthReading& reading : depths) timeline->add(reading);
  }

  void judge(bool would_grow) {
    const bool was_filled = memory.filled_by_stall;
    memory = detector_.memory_.evidence_since(iteration.start);
    memory.filled_by_stall |= was_filled;
    const Cause before = std::exchange(cause, evidence.cause(iteration, would_grow, memory));
    has_news |= cause != before;
  }

  /// On a busy machine an overloaded iteration may look starved, and one that is open may look like anything so far.
  [[nodiscard]] bool may_be_overload(bool is_open) const {
    const bool has_short_callbacks = iteration.longest_callback.duration < detector_.thresholds_.stall;
    return cause == Cause::kOverload ||
           (has_short_callbacks &&
            (cause == Cause::kCpuStarved || cause == Cause::kUnknown || (is_open && is_one_call(cause))));
  }

  void take_in(const Iteration& later) {
    iteration.duration = bounded(later.start + later.duration - iteration.start);
    iteration.callbacks += later.callbacks;
    iteration.gc = bounded(iteration.gc + later.gc);
    std::ranges::transform(iteration.phases, later.phases, iteration.phases.begin(),
                           [](Nanos one, Nanos other) { return bounded(one + other); });
  }

  [[nodiscard]] Instant last_seen() const { return iteration.start + iteration.duration; }
  [[nodiscard]] std::optional<Phase> phase() const {
    if (!detector_.loop_->can(kPhaseTimes)) return std::nullopt;
    return static_cast<Phase>(std::ranges::max_element(iteration.phases) - iteration.phases.begin());
  }

  [[nodiscard]] Nanos patience() const override {
    return detector_.is_evidence_pending_ ? kWaitForSymbols : kWaitForLateTimers;
  }

  [[nodiscard]] Incident describe(Instant /*at*/) const override {
    Incident stall{detector_.loop_, IncidentKind::kStall, iteration.start, iteration.duration, cause, state};
    stall.iteration = iteration;
    stall.phase = phase();
    stall.memory = memory;
    stall.spans_before = before_;
    stall.timeline = timeline->until(std::clamp(detector_.read_at_, last_seen(), last_seen() + kWaitForLateTimers));
    if (state == Outcome::kEnded) stall.iteration->unfinished = cut_at(stall.timeline->end, detector_.unfinished_);
    evidence.describe(stall);
    explain(stall);
    // Only now, since what is common to many rare stacks may be the explanation.
    keep_few_stacks(stall);
    has_culprit = stall.culprit.has_value();
    return stall;
  }

  IterationEvidence evidence;
  std::optional<TimelineBuilder> timeline;  ///< Once it is a stall, like the next four.
  Iteration iteration{};
  MemoryEvidence memory;
  Cause cause = Cause::kUnknown;
  mutable bool has_culprit = false;  ///< When it was last described.

 private:
  const StallDetector& detector_;
  std::vector<Span> before_;
};

void StallDetector::observe(const Reading& reading, Lifecycle& lifecycle) {
  read_at_ = reading.at;
  unfinished_ = reading.in_progress ? reading.in_progress->unfinished : std::vector<Span>{};
  if (reading.changed_depths) {
    for (auto& [start, known] : iterations_) {
      if (known->timeline) known->timeline->add(*reading.changed_depths);
    }
    recent_depths_.push_back(*reading.changed_depths);
    if (recent_depths_.size() > kRecentDepths) recent_depths_.pop_front();
  }
  for (const Iteration& stall : reading.stalls) {
    const bool was_open = open_ && open_->iteration.start == stall.start;
    // Until an agent told it otherwise, the probe went by the default threshold.
    if (stall.start == last_ended_ || (overload_ && stall.start == overload_->iteration.start) ||
        (!was_open && stall.duration < thresholds_.stall))
      continue;
    end(*stall_seen(stall), reading.at, Outcome::kEnded);
  }

  const bool is_stalled =
      reading.in_progress && reading.in_progress->duration >= thresholds_.stall && reading.since != last_ended_;
  // The probe has no record of one that fell between two of its clock readings.
  if (open_ && (!is_stalled || open_->iteration.start != reading.since)) end(*open_, reading.at, Outcome::kEnded);
  if (is_stalled) {
    open_ = stall_seen(*reading.in_progress);
    open_->judge(true);
  }
  announce(lifecycle, reading.at);
}

/// During an overload, a stall is an incident of its own only once it is known to be something else.
void StallDetector::announce(Lifecycle& lifecycle, Instant at) {
  if (overload_ && at - overload_->last_seen() > kOverloadOverAfter && !(open_ && open_->may_be_overload(true))) {
    std::exchange(overload_, nullptr)->end(at, Outcome::kEnded);
  }
  std::erase_if(unannounced_, [&](const std::shared_ptr<LongIteration>& stall) {
    const bool may_be_part = overload_ && stall != overload_ && stall->may_be_overload(stall == open_);
    if (!may_be_part) lifecycle.open(stall);
    return !may_be_part || stall != open_;
  });
}

std::optional<Instant> StallDetector::stalled_in() const {
  if (!open_) return std::nullopt;
  return (unannounced_.empty() ? open_ : overload_)->iteration.start;
}

void StallDetector::loop_left(Instant at, Outcome how) {
  if (open_) end(*open_, at, how);
  if (overload_) std::exchange(overload_, nullptr)->end(at, how);
}

std::shared_ptr<StallDetector::LongIteration> StallDetector::iteration_since(Instant start) {
  if (const auto known = iterations_.find(start); known != iterations_.end()) return known->second;
  std::erase_if(iterations_, [](const auto& entry) { return entry.second.use_count() == 1; });
  return iterations_[start] = std::make_shared<LongIteration>(*this, start);
}

std::shared_ptr<StallDetector::LongIteration> StallDetector::stall_seen(const Iteration& iteration) {
  auto stall = iteration_since(iteration.start);
  if (!stall->timeline) {
    stall->become_stall(iteration.start);
    unannounced_.push_back(stall);
  }
  stall->iteration = iteration;
  return stall;
}

void StallDetector::end(LongIteration& stall, Instant at, Outcome how) {
  stall.judge(how != Outcome::kEnded);
  if (overload_ && stall.may_be_overload(false)) overload_->take_in(stall.iteration);
  if (!overload_ && stall.cause == Cause::kOverload) {
    overload_ = iterations_.at(stall.iteration.start);
  } else {
    stall.end(at, how);
  }
  last_ended_ = stall.iteration.start;
  paid_until_ -= std::min(thresholds_.stall, kFollowFor) * kFollowedOneIn;
  if (stall.phase() != Phase::kStartup) ended_.emplace_back(stall.cause, stall.iteration.duration);
  // One of start-up raises no alarm, and one within an overload may never be announced.
  if (stall.phase() != Phase::kStartup && !overload_) memory_.set_explained(stall.memory);
  if (open_.get() == &stall) open_ = nullptr;
}

bool StallDetector::is_running_long(const Reading& reading) const {
  return reading.in_progress && reading.since != last_ended_ &&
         reading.in_progress->duration >= std::min<Nanos>({5ms, thresholds_.stall / 5, thresholds_.follow_after});
}

std::optional<Question> StallDetector::inspect(const Reading& reading, const std::optional<ThreadReading>& thread) {
  const bool is_followed = thresholds_.follows_all || (thinning_ == 1 && follows(reading));
  if (!iteration_since(reading.since)
           ->evidence.inspect(reading, thread, thresholds_.sample_after, is_followed, thinning_))
    return std::nullopt;
  return is_followed ? Question::kFollow : Question::kSample;
}

/// Dense samples cost too much for a loop that is merely busy, and many short callbacks have no shares to tell apart.
bool StallDetector::follows(const Reading& reading) {
  const Iteration& iteration = reading.in_progress.value();
  const Nanos tick = thresholds_.busy_tick();
  const Nanos longest = iteration.longest_callback.duration;
  const bool has_long_callback = iteration.callbacks == 0 || (longest >= 5ms && longest * 10 >= iteration.duration);
  if (!has_long_callback || reading.phase == Phase::kStartup ||
      iteration.duration + tick / 2 < thresholds_.follow_after || iteration.duration > kFollowFor)
    return false;
  if (iteration.duration >= thresholds_.stall) return true;
  if (paid_until_ - reading.at > kFollowedAtOnce * kFollowedOneIn) return false;
  paid_until_ = std::max(paid_until_, reading.at) + tick * kFollowedOneIn;
  return true;
}

void StallDetector::add(const SampleReply& reply) {
  if (const auto known = iterations_.find(reply.time.iteration_since); known != iterations_.end())
    known->second->evidence.add(reply);
}

void StallDetector::add(const Sample& sample) {
  const auto known = iterations_.find(sample.time.iteration_since);
  if (known == iterations_.end()) return;
  LongIteration& iteration = *known->second;
  iteration.evidence.add(sample);
  if (overload_ && overload_ != known->second && iteration.cause == Cause::kOverload) overload_->evidence.add(sample);
  // The first culprit is reported without waiting for the next turn.
  iteration.has_news |= !iteration.has_culprit && fault_of(iteration.cause) < Fault::kUnknown;
}

void StallDetector::add(const Span& span) {
  for (auto& [start, known] : iterations_) {
    if (known->timeline) known->timeline->add(span);
    const Instant end = known->state == Outcome::kOpen ? span.end() : std::min(span.end(), known->last_seen());
    if (span.work.kind == WorkKind::kTimer && end - std::max(start, span.start) >= kLateTimer)
      known->evidence.add_late_timer(span);
  }
  if (TimelineBuilder::takes(span)) recent_spans_.push_back(span);
  if (recent_spans_.size() > kRecentSpans) recent_spans_.pop_front();
}

}  // namespace loopscope
