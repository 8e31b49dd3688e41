#pragma once

#include "agent/core/events.h"
#include "agent/diagnosis/stall_detector.h"
#include "agent/outside/isolate.h"
#include "agent/outside/libuv_loop.h"
#include "agent/outside/loop_search.h"

namespace loopscope {

/// Stands where a probe and its segment would: it makes readings and samples of one loop from outside, and takes them
/// through the same detector.
class OutsideLoop {
 public:
  struct Surroundings {
    const OutsideProcess& process;
    const ProcessFiles& files;
    Modules& modules;
    Thresholds thresholds;
    Instant deadline;
    std::function<void(SymbolWork)> resolve;
  };

  OutsideLoop(LoopRef identity, const FoundLoop& found, const Surroundings& around);

  /// Every few milliseconds. False once the loop or its thread has ended.
  bool look();
  /// With its names.
  void add(const Sample& sample) { stalls_.add(sample); }
  /// Once all samples are in.
  void conclude(const std::function<void(Event)>& publish);

 private:
  LoopState state_of(const LibuvLoop& loop, Isolate::Activity activity, Instant at);
  void follow_iterations(const LibuvLoop& loop, LoopState state, Instant at);
  void extend(Iteration& iteration, Isolate::Activity activity, Nanos passed);
  void sample(bool is_in_gc);
  void send_stack(loopcore::segment::NativeStack& native, std::size_t size, bool has_script);

  LoopRef identity_;
  FoundLoop found_;
  const Surroundings& around_;
  OutsideThread thread_;
  std::optional<Isolate> isolate_;
  bool has_ended_ = false;

  std::optional<LibuvLoop> first_;
  std::optional<LibuvLoop> last_;
  Instant first_at_;
  Instant not_before_;  ///< For the start of the next iteration.
  Reading reading_;
  Nanos seen_waiting_{};
  Nanos seen_parked_{};
  Instant callback_since_;
  std::uint64_t events_before_ = 0;
  Nanos gc_{};
  Instant replied_at_;
  Instant sampled_at_;
  /// The time of running and of sleeping that no sample stands for yet.
  std::array<Nanos, 2> owed_{};

  MemoryDetector memory_{identity_};
  StallDetector stalls_{identity_, around_.thresholds, memory_};
  Lifecycle lifecycle_;
};

}  // namespace loopscope
