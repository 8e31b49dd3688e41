#pragma once

#include <deque>

#include "agent/diagnosis/lifecycle.h"

namespace loopscope {

/// Follows a loop's heap, for the verdicts on its stalls. Where memory ends a process or a worker and no stall says so,
/// it makes an incident of its own.
class MemoryDetector final : public Detector {
 public:
  explicit MemoryDetector(LoopRef loop) : loop_(std::move(loop)) {}

  void observe(const Reading& reading, Lifecycle& lifecycle) override;
  /// Before loop_left().
  void killed_by_kernel(Instant at, std::optional<std::uint64_t> resident_bytes);
  /// After the other detectors have heard of it.
  void loop_left(Instant at, Outcome how) override;

  /// For an iteration that is in progress or has just ended.
  [[nodiscard]] MemoryEvidence evidence_since(Instant start) const;
  /// A stall has been reported with that.
  void set_explained(const MemoryEvidence& evidence) { explained_ = std::max(explained_, evidence.end); }

 private:
  struct Point {
    Instant at;
    std::uint64_t bytes;
  };
  struct End;

  void add_live(Point point);
  void reach(MemoryEnd end, Instant at);

  LoopRef loop_;
  Lifecycle* lifecycle_ = nullptr;
  std::optional<HeapSizes> heap_;  ///< With its first limits.
  std::uint64_t last_limit_ = 0;
  std::deque<Point> live_;    ///< Since it was at its lowest.
  Point before_iteration_{};  ///< What was in use at the last reading before the iteration that began then.
  MemoryEnd end_ = MemoryEnd::kNone;
  MemoryEnd explained_ = MemoryEnd::kNone;
  Instant end_at_;
  std::optional<std::uint64_t> resident_bytes_;
};

}  // namespace loopscope
