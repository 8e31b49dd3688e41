#pragma once

#include <cstdint>

#include "loopcore/node/node_api.h"
#include "loopcore/node/script_sampler.h"
#include "loopcore/node/v8_api.h"
#include "loopcore/probe/loop_probe.h"

namespace loopcore::node {

/// Memory that JavaScript sees as a Float64Array: cheaper than arguments. scheduler-hooks.cjs has the same indices.
struct Exchange {
  double now_ms;  ///< Since the probe attached, like due_ms.
  double due_ms;  ///< NaN for a timer that was armed before that.
  double delay_ms;
  double holds_timer;       ///< JavaScript is keeping a timer's callback, in case its name is asked for.
  double holds_immediates;  ///< The same for immediates.
  double batch_taken;       ///< Node has taken the queued immediates to run them.
};

/// What scheduler-hooks.cjs offers. All null where Node's scheduler could not be reached.
struct SchedulerHooks {
  const std::uint32_t* immediate_info = nullptr;  ///< Node's own counters.
  napi_value running_callback = nullptr;
  napi_value release_callbacks = nullptr;
};

/// Watches the loop of one Node thread, and tells the recorder what only V8 knows: callbacks and GC pauses.
///
/// A callback begins with the first entry into JavaScript, and ends when the ticks and microtasks that it caused have
/// drained. Node drains them between two timers or immediates too, which is what tells those apart.
class NodeProbe final : private CallbackNamer, private QuietMoments {
 public:
  /// Throws AttachError.
  NodeProbe(napi_env env, uv_loop_t& loop, const ProcessDescription& process, const SchedulerHooks& hooks);
  NodeProbe(const NodeProbe&) = delete;
  NodeProbe& operator=(const NodeProbe&) = delete;
  ~NodeProbe();

  static NodeProbe* of_this_thread();

  Exchange& exchange() { return exchange_; }
  LoopProbe& loop_probe() { return probe_; }

  /// Called by `landmark`; see HeapReader::calibrate.
  void start_sampling(napi_value landmark, napi_value request_holder);

  void read_clock() { tell_time(clock_.now()); }
  void timer_fires();
  void callback_threw() { recorder_.end_callback(clock_.now()); }

 private:
  static void on_call(v8::Isolate* isolate);
  static void on_microtasks_drained(v8::Isolate* isolate, void* self);
  static void on_gc_start(v8::Isolate* isolate, int type, int flags, void* self);
  static void on_gc_end(v8::Isolate* isolate, int type, int flags, void* self);

  [[nodiscard]] bool has_scheduler_hooks() const { return immediate_info_ != nullptr; }
  void tell_time(Instant at);
  void begin_callback();
  void end_callback();
  void on_quiet_moment() override;
  bool name_running_callback(segment::Name& name) override;
  napi_value call(napi_ref function, bool argument);

  napi_env env_;
  v8::Isolate* isolate_ = v8::current_isolate();
  const std::uint32_t* immediate_info_;
  LoopProbe probe_;
  Recorder& recorder_ = probe_.recorder();
  LoopClock& clock_ = probe_.clock();
  Instant attached_at_ = clock_.now();
  Exchange exchange_{};
  ScriptSampler sampler_{env_, isolate_, probe_.segment()};
  napi_ref running_callback_ = nullptr;
  napi_ref release_callbacks_ = nullptr;

  bool in_own_call_ = false;
  int gc_depth_ = 0;
};

}  // namespace loopcore::node
