#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include "exporters/delivery/courier.h"
#include "exporters/otlp/trace_assembler.h"
#include "loopscope/v1/loop.pb.h"

namespace loopscope::otlp {

/// Sends a trace for each incident and long iteration. It has threads of its own and bounded queues, so whatever the
/// backend does holds up nothing else. What it must drop is the least important, and is counted.
class Exporter {
 public:
  static constexpr std::size_t kMostQueued = 512;

  struct Limits {
    double trace_threshold_seconds;
    double stall_threshold_seconds;
    std::size_t traces_per_second;
  };

  /// `complain` hears each new problem, on any thread.
  Exporter(const Settings& settings, Limits limits, std::function<void(const std::string&)> complain);
  Exporter(const Exporter&) = delete;
  Exporter& operator=(const Exporter&) = delete;
  /// Sends what is queued, as Courier does.
  ~Exporter();

  /// Never waits for the backend.
  void add(const v1::Span& span);
  void add(const v1::Span& of_incident, const v1::Timeline& timeline);
  void describe(v1::OtlpHealth& health);

 private:
  /// An incident before any iteration, and then the longer.
  using Importance = delivery::Courier::Importance;
  using Ranked = std::multimap<Importance, TraceParts, std::greater<>>;

  void admit_until_stopped();
  void admit(Clock::time_point at, bool closes_window);

  Settings settings_;
  Limits limits_;
  delivery::Courier courier_;

  std::mutex mutex_;
  std::condition_variable changed_;
  TraceAssembler assembler_;
  Ranked candidates_;  ///< Of this second.
  std::size_t admitted_early_ = 0;
  bool is_admitting_ = true;
  std::thread admitter_;
};

}  // namespace loopscope::otlp
