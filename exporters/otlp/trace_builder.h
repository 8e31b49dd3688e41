#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "exporters/otlp/settings.h"
#include "loopscope/v1/span.pb.h"
#include "otlp/trace.pb.h"

namespace loopscope::otlp {

/// Tempo's search misses a span that began minutes before it arrived. So none begins longer than this before its end,
/// and a longer stall is told again this often.
inline constexpr std::chrono::seconds kLongestSpan{60};

/// One long iteration, or an incident.
struct TraceParts {
  v1::Span root;
  std::vector<v1::Span> phases{};
  std::vector<v1::Span> callbacks{};
  std::vector<v1::Span> timers{};
};

Trace build_trace(const TraceParts& parts, const Pairs& resource_attributes);

}  // namespace loopscope::otlp
