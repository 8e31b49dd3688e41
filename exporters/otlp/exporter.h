#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include "exporters/otlp/trace_assembler.h"
#include "exporters/otlp/transport.h"
#include "loopscope/v1/loop.pb.h"

namespace loopscope::otlp {

/// Sends a trace for each incident and long iteration. It has threads of its own and bounded queues, so whatever the
/// backend does holds up nothing else. What it must drop is the least important, and is counted.
class Exporter {
 public:
  static constexpr std::size_t kMostQueued = 512;
  static constexpr std::chrono::seconds kFlushWithin{3};

  struct Limits {
    double trace_threshold_seconds;
    double stall_threshold_seconds;
    std::size_t traces_per_second;
  };

  /// `complain` hears each new problem, on any thread.
  Exporter(const Settings& settings, Limits limits, std::function<void(const std::string&)> complain);
  Exporter(const Exporter&) = delete;
  Exporter& operator=(const Exporter&) = delete;
  /// Sends what is queued, for kFlushWithin at most.
  ~Exporter();

  /// Never waits for the backend.
  void add(const v1::Span& span);
  void add(const v1::Span& of_incident, const v1::Timeline& timeline);
  void describe(v1::OtlpHealth& health);

 private:
  /// An incident before any iteration, and then the longer.
  using Importance = std::pair<bool, double>;
  using Ranked = std::multimap<Importance, TraceParts, std::greater<>>;

  void admit_until_stopped();
  void admit(Clock::time_point at, bool closes_window);
  void trim(Ranked& traces, std::size_t most, const char* reason);
  void send_until_stopped();
  void deliver(const ExportRequest& request, std::unique_lock<std::mutex>& lock);
  void note_problem(const std::string& problem);

  Settings settings_;
  Limits limits_;
  std::function<void(const std::string&)> complain_;
  std::unique_ptr<Transport> transport_;

  std::mutex mutex_;
  std::condition_variable changed_;
  TraceAssembler assembler_;
  Ranked candidates_;  ///< Of this second.
  std::size_t admitted_early_ = 0;
  Ranked queued_;
  v1::OtlpHealth health_;
  bool is_admitting_ = true;
  Clock::time_point give_up_at_ = Clock::time_point::max();
  std::thread admitter_;
  std::thread sender_;
};

}  // namespace loopscope::otlp
