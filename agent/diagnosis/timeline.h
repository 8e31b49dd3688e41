#pragma once

#include <map>

#include "agent/core/incident.h"

namespace loopscope {

/// What one loop did from some moment on, in bounded memory however long that goes on: short spans give way to long
/// ones, and the queues' depths grow coarser without losing a peak.
class TimelineBuilder {
 public:
  /// It keeps `detail` spans, and as many readings.
  TimelineBuilder(Instant start, std::size_t detail) : start_(start), detail_(detail) {}

  /// Phases, callbacks and GC pauses.
  static bool takes(const Span& span) {
    return span.work.kind != WorkKind::kIteration && span.work.kind != WorkKind::kTimer;
  }
  void add(const Span& span);
  void add(const DepthReading& reading);

  [[nodiscard]] Timeline until(Instant end) const;

 private:
  Instant start_;
  std::size_t detail_;
  std::multimap<Nanos, Span> by_duration_;
  Nanos shortest_ = kLongSpan;
  std::vector<DepthReading> readings_;
};

/// As much of the spans as there was by `end`.
std::vector<Span> cut_at(Instant end, std::vector<Span> spans);

}  // namespace loopscope
