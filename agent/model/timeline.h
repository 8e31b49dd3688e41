#pragma once

#include <map>
#include <optional>
#include <vector>

#include "agent/ingest/untrusted.h"
#include "agent/model/depth_reading.h"
#include "loopscope/v1/span.pb.h"

namespace loopscope {

/// Empty unless the span is a phase, a callback or a GC pause.
std::optional<v1::Event> to_event(const v1::Span& span);
WallTime end_of(const v1::Event& event);

/// What one loop did from some moment on, in bounded memory however long that goes on: short events give way to long
/// ones, and the queues' depths grow coarser without losing a peak.
class Timeline {
 public:
  /// It keeps `detail` events, and as many readings.
  Timeline(WallTime start, std::size_t detail) : start_(start), detail_(detail) {}

  void add(const v1::Event& event);
  void add(const DepthReading& reading);

  /// It has no labels.
  [[nodiscard]] v1::Timeline until(WallTime end) const;

 private:
  WallTime start_;
  std::size_t detail_;
  std::multimap<double, v1::Event> by_duration_;
  double shortest_seconds_ = seconds(loopcore::segment::kLongSpan);
  std::vector<DepthReading> readings_;
};

}  // namespace loopscope
