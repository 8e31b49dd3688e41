#pragma once

#include <chrono>
#include <map>
#include <tuple>
#include <vector>

#include "exporters/otlp/trace_builder.h"

namespace loopscope::otlp {

using Clock = std::chrono::steady_clock;

/// Makes the parts of one small trace of each incident, and of each long iteration that is none. An iteration's spans
/// arrive one by one, and an incident brings its own.
class TraceAssembler {
 public:
  TraceAssembler(double trace_threshold_seconds, double stall_threshold_seconds)
      : trace_threshold_(trace_threshold_seconds), stall_threshold_(stall_threshold_seconds) {}

  /// False if there was no room for it.
  bool add(const v1::Span& span, Clock::time_point at);
  /// `root` has the incident, and `timeline` is that incident's.
  void add(const v1::Span& root, const v1::Timeline& timeline);
  /// Those to which nothing more will come.
  std::vector<TraceParts> take_finished(Clock::time_point at);
  [[nodiscard]] bool is_empty() const { return iterations_.empty() && finished_.empty(); }

 private:
  using Key = std::tuple<std::string, std::uint32_t, std::string, std::uint32_t, std::uint64_t>;
  struct Iteration {
    TraceParts parts;
    Clock::time_point expires;
  };

  double trace_threshold_;
  double stall_threshold_;
  std::map<Key, Iteration> iterations_;
  std::map<std::string, double> next_open_report_;  ///< By incident, as an age.
  std::vector<TraceParts> finished_;
};

}  // namespace loopscope::otlp
