#pragma once

#include <deque>
#include <map>

#include "agent/diagnosis/memory_detector.h"

namespace loopscope {

/// Turns a loop's long iterations into stalls with a cause.
class StallDetector final : public Detector {
 public:
  StallDetector(LoopRef loop, Thresholds thresholds, MemoryDetector& memory)
      : loop_(std::move(loop)), thresholds_(thresholds), memory_(memory) {}

  void observe(const Reading& reading, Lifecycle& lifecycle) override;
  void loop_left(Instant at, Outcome how) override;

  /// Whether inspect() should be called with this reading.
  [[nodiscard]] bool is_running_long(const Reading& reading) const;
  /// What the probe must be asked, if anything.
  std::optional<Question> inspect(const Reading& reading, const std::optional<ThreadReading>& thread);
  void add(const SampleReply& reply);
  void add(const Sample& sample);
  void add(const Span& span);
  /// Whether stacks or spans are still on their way, for which a stall that is over waits.
  void set_evidence_pending(bool is_pending) { is_evidence_pending_ = is_pending; }

  void set_thinning(int thinning) { thinning_ = thinning; }

  /// While the loop is stalled, the start of the incident that this is a part of.
  [[nodiscard]] std::optional<Instant> stalled_in() const;
  /// The causes and lengths of those that have ended since the last call, other than those of start-up.
  std::vector<std::pair<Cause, Nanos>> take_ended() { return std::exchange(ended_, {}); }

 private:
  class LongIteration;

  std::shared_ptr<LongIteration> iteration_since(Instant start);
  std::shared_ptr<LongIteration> stall_seen(const Iteration& iteration);
  bool follows(const Reading& reading);
  void announce(Lifecycle& lifecycle, Instant at);
  void end(LongIteration& stall, Instant at, Outcome how);

  LoopRef loop_;
  Thresholds thresholds_;
  MemoryDetector& memory_;
  /// By their start: the latest, and the stalls that the Lifecycle still has.
  std::map<Instant, std::shared_ptr<LongIteration>> iterations_;
  std::shared_ptr<LongIteration> open_;
  /// The first of a run of overloaded iterations, which takes in the rest.
  std::shared_ptr<LongIteration> overload_;
  std::vector<std::shared_ptr<LongIteration>> unannounced_;
  std::optional<Instant> last_ended_;
  std::vector<std::pair<Cause, Nanos>> ended_;
  bool is_evidence_pending_ = false;
  int thinning_ = 1;
  /// Iterations that are no stalls are followed only until this is too far ahead.
  Instant paid_until_;
  std::deque<Span> recent_spans_;  ///< In the order in which they ended.
  std::deque<DepthReading> recent_depths_;
  /// Of the last reading. Without what had begun by then, a timeline would show the loop waiting after its stall.
  Instant read_at_;
  std::vector<Span> unfinished_;
};

}  // namespace loopscope
