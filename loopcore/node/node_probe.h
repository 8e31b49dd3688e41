#pragma once

#include <cstdint>
#include <limits>

#include "loopcore/node/atomics_wait.h"
#include "loopcore/node/heap_gauge.h"
#include "loopcore/node/held_values.h"
#include "loopcore/node/node_api.h"
#include "loopcore/node/node_jobs.h"
#include "loopcore/node/script_sampler.h"
#include "loopcore/node/v8_api.h"
#include "loopcore/probe/loop_probe.h"
#include "loopcore/probe/per_thread.h"

namespace loopcore::node {

/// Memory that JavaScript sees as a Float64Array: cheaper than arguments. Times count from when the probe attached.
struct Exchange {
  static constexpr double kNever = std::numeric_limits<double>::infinity();

  double now_ms;
  double due_ms;  ///< NaN for a timer that was armed before the probe.
  double delay_ms;
  double shape;  ///< NaN if it is unknown.

  // Of a worker's referenced timers. No hook sees unref(), which nearly always follows the arming at once.
  double first_due_ms = kNever;
  double first_due_but_newest_ms = kNever;
  double referenced_timers;  ///< How many there were then.
};

/// What the hooks in JavaScript offer. All null where Node's scheduler could not be reached.
struct SchedulerHooks {
  const std::uint32_t* immediate_info = nullptr;  ///< Node's own counters, like the next.
  const std::int32_t* referenced_timers = nullptr;
  napi_value held = nullptr;
  napi_value dictionary = nullptr;  ///< See HeldValues.
  napi_value running_callback = nullptr;
  napi_value next_immediate = nullptr;
};

/// Watches the loop of one Node thread, and tells the recorder what only V8 knows: callbacks, GC pauses, and that a
/// worker is parked.
///
/// A callback begins with the first entry into JavaScript, and ends when the ticks and microtasks that it caused have
/// drained. Node drains them between two timers or immediates too, which is what tells those apart.
class NodeProbe final : private CallbackNamer, private SleepObserver {
 public:
  /// Throws AttachError.
  NodeProbe(napi_env env, uv_loop_t& loop, const ProcessDescription& process, const SchedulerHooks& hooks);
  NodeProbe(const NodeProbe&) = delete;
  NodeProbe& operator=(const NodeProbe&) = delete;
  ~NodeProbe();

  static NodeProbe* of_this_thread() { return loopcore::of_this_thread<NodeProbe*>(); }

  Exchange& exchange() { return exchange_; }
  LoopProbe& loop_probe() { return probe_; }
  [[nodiscard]] bool has_scheduler_hooks() const { return held_.has_value(); }

  /// Called by `landmark`; see calibrate_heap.
  void start_sampling(napi_value landmark);
  /// Follows that, and samples are taken from then on. See ScriptSampler.
  void try_promises(napi_value trial);
  /// `try_wait` calls Atomics.wait, which is in Held::kAtomicsWait, with a timeout in milliseconds.
  void observe_parking(napi_value try_wait);

  void read_shape();
  void read_shape_and_clock() {
    read_shape();
    write_time(clock_.now());
  }
  void timer_fires();
  void callback_threw() { recorder_.end_callback(clock_.now()); }
  void check_request_handover() { sampler_.check_request_handover(); }

 private:
  static void on_call(v8::Isolate* isolate);
  static void on_microtasks_drained(v8::Isolate* isolate, void* self);
  static void on_gc_start(v8::Isolate* isolate, int type, int flags, void* self);
  static void on_gc_end(v8::Isolate* isolate, int type, int flags, void* self);

  void write_time(Instant at);
  void begin_callback();
  void end_callback();
  void release_finished_work();
  bool name_running_callback(segment::Name& name) override;
  bool going_to_sleep() override;
  void woke() override { recorder_.unpark(clock_.now()); }
  [[nodiscard]] Instant first_referenced_timer() const;
  napi_value call(napi_ref function);

  napi_env env_;
  v8::Isolate* isolate_ = v8::current_isolate();
  const std::uint32_t* immediate_info_;
  const std::int32_t* referenced_timers_;
  std::optional<HeldValues> held_;
  NodeJobs job_namer_;
  LoopProbe probe_;
  Recorder& recorder_ = probe_.recorder();
  LoopClock& clock_ = probe_.clock();
  Instant attached_at_ = clock_.now();
  Exchange exchange_{};
  HeapGauge heap_{isolate_, probe_.segment()};
  ScriptSampler sampler_{env_, isolate_, probe_.segment(), heap_};
  napi_ref running_callback_ = nullptr;
  napi_ref next_immediate_ = nullptr;

  bool in_own_call_ = false;
  int gc_depth_ = 0;
  std::uint64_t full_gcs_ = 0;
  bool observes_sleeps_ = false;
  std::size_t callee_word_ = 0;  ///< Where a built-in's frame holds its function. Zero until a trial has shown it.
};

}  // namespace loopcore::node
