#pragma once

#include <chrono>
#include <map>
#include <tuple>
#include <vector>

#include "exporters/otlp/trace_builder.h"

namespace loopscope::otlp {

using Clock = std::chrono::steady_clock;

/// Gathers the spans of each long iteration, which arrive one by one, into the parts of one small trace.
class TraceAssembler {
 public:
  TraceAssembler(double trace_threshold_seconds, double stall_threshold_seconds)
      : trace_threshold_(trace_threshold_seconds), stall_threshold_(stall_threshold_seconds) {}

  /// False if there was no room for it.
  bool add(const v1::Span& span, Clock::time_point at);
  /// Those to which nothing more will come.
  std::vector<TraceParts> take_finished(Clock::time_point at);
  [[nodiscard]] bool is_empty() const { return iterations_.empty() && finished_.empty(); }

 private:
  using Key = std::tuple<std::string, std::uint32_t, std::string, std::uint32_t, std::uint64_t>;
  struct Iteration {
    TraceParts parts;
    Clock::time_point expires;
    double next_open_report = 0.5;  ///< A stall that is over by then needs only its last.
  };

  double trace_threshold_;
  double stall_threshold_;
  std::map<Key, Iteration> iterations_;
  std::vector<TraceParts> finished_;
};

}  // namespace loopscope::otlp
