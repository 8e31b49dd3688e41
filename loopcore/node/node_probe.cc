#include "loopcore/node/node_probe.h"

#include <array>
#include <string_view>

namespace loopcore::node {
namespace {

using Milliseconds = std::chrono::duration<double, std::milli>;

// Indices of Node's ImmediateInfo.
constexpr int kImmediateCount = 0;
constexpr int kHasOutstanding = 2;

thread_local NodeProbe* on_this_thread = nullptr;

Nanos from_ms(double ms) { return std::chrono::duration_cast<Nanos>(Milliseconds{ms}); }

}  // namespace

NodeProbe::NodeProbe(napi_env env, uv_loop_t& loop, const ProcessDescription& process, const SchedulerHooks& hooks)
    : env_(env),
      immediate_info_(hooks.immediate_info),
      probe_(linked_libuv(), loop,
             {.process = process,
              .host_reports_callbacks = true,
              .host_abilities = segment::kGcPauses | (has_scheduler_hooks() ? segment::kTimerLateness : 0U),
              .quiet_moments = this}) {
  on_this_thread = this;
  if (has_scheduler_hooks()) {
    napi_create_reference(env, hooks.running_callback, 1, &running_callback_);
    napi_create_reference(env, hooks.release_callbacks, 1, &release_callbacks_);
    if (probe_.sees_phases()) recorder_.set_namer(this);
  }
  v8::add_before_call(isolate_, &on_call);
  v8::add_after_microtasks(isolate_, &on_microtasks_drained, this);
  v8::add_before_gc(isolate_, &on_gc_start, this, v8::kEveryKindOfGc);
  v8::add_after_gc(isolate_, &on_gc_end, this, v8::kEveryKindOfGc);
}

NodeProbe::~NodeProbe() {
  probe_.set_stack_source(nullptr);
  v8::remove_before_call(isolate_, &on_call);
  v8::remove_after_microtasks(isolate_, &on_microtasks_drained, this);
  v8::remove_before_gc(isolate_, &on_gc_start, this);
  v8::remove_after_gc(isolate_, &on_gc_end, this);
  if (has_scheduler_hooks()) {
    napi_delete_reference(env_, running_callback_);
    napi_delete_reference(env_, release_callbacks_);
  }
  on_this_thread = nullptr;
}

NodeProbe* NodeProbe::of_this_thread() { return on_this_thread; }

void NodeProbe::start_sampling(napi_value landmark, napi_value request_holder) {
  sampler_.start(landmark, request_holder);
  probe_.set_stack_source(&sampler_);
}

void NodeProbe::tell_time(Instant at) { exchange_.now_ms = static_cast<double>((at - attached_at_).count()) * 1e-6; }

void NodeProbe::timer_fires() {
  const Instant at = clock_.now();
  tell_time(at);
  if (!recorder_.is_in(Phase::kTimers)) recorder_.enter(Phase::kTimers, at);
  recorder_.begin_callback(at);
  if (exchange_.due_ms >= 0)
    recorder_.timer_fired(attached_at_ + from_ms(exchange_.due_ms), from_ms(exchange_.delay_ms));
}

/// V8 calls this for nested entries too.
void NodeProbe::on_call(v8::Isolate* /*isolate*/) {
  NodeProbe* self = on_this_thread;
  if (self != nullptr && !self->recorder_.in_callback() && !self->in_own_call_) self->begin_callback();
}

void NodeProbe::begin_callback() {
  const Phase phase = recorder_.phase();
  if (!recorder_.is_busy() || phase == Phase::kStartup) return;
  if (has_scheduler_hooks()) {
    if (phase == Phase::kTimers) return;  // Each timer announces itself.
    // After an immediate throws, Node comes back for the rest of the same batch.
    if (phase == Phase::kCheck && immediate_info_[kHasOutstanding] == 0) exchange_.batch_taken = 1;
  }
  recorder_.begin_callback(clock_.now());
}

void NodeProbe::on_microtasks_drained(v8::Isolate* /*isolate*/, void* self) {
  static_cast<NodeProbe*>(self)->end_callback();
}

void NodeProbe::end_callback() {
  if (!recorder_.in_callback()) {
    if (recorder_.is_in(Phase::kStartup)) probe_.cover_new_work();
    return;
  }
  // A microtask has queued a tick, so Node goes round again.
  if (recorder_.queue(Queue::kNextTick).depth.load(std::memory_order_relaxed) > 0) return;

  const Instant at = clock_.now();
  recorder_.end_callback(at);
  if (recorder_.phase() != Phase::kCheck || !has_scheduler_hooks()) return;
  const bool another_follows = immediate_info_[kHasOutstanding] != 0 && immediate_info_[kImmediateCount] > 0;
  recorder_.queue(Queue::kImmediates)
      .set(static_cast<std::int32_t>(immediate_info_[kImmediateCount] - (another_follows ? 1 : 0)));
  if (another_follows) recorder_.begin_callback(at);
}

void NodeProbe::on_gc_start(v8::Isolate* /*isolate*/, int type, int /*flags*/, void* self) {
  auto& probe = *static_cast<NodeProbe*>(self);
  if (type != v8::kScavenge) probe.sampler_.forget_functions();
  if (probe.gc_depth_++ > 0) return;
  probe.sampler_.gc_begins_or_ends();
  probe.recorder_.begin_gc(probe.clock_.now());
}

void NodeProbe::on_gc_end(v8::Isolate* /*isolate*/, int /*type*/, int /*flags*/, void* self) {
  auto& probe = *static_cast<NodeProbe*>(self);
  if (probe.gc_depth_ == 0 || --probe.gc_depth_ > 0) return;
  probe.recorder_.end_gc(probe.clock_.now());
  probe.sampler_.gc_begins_or_ends();
}

/// Lets the program's finished callbacks be collected. Immediates that keep coming replace each other without this.
void NodeProbe::on_quiet_moment() {
  if (exchange_.holds_timer == 0 && exchange_.holds_immediates == 0) return;
  const bool immediates_too = immediate_info_[kImmediateCount] == 0;
  if (exchange_.holds_timer == 0 && !immediates_too) return;
  const HandleScope scope(env_);
  call(release_callbacks_, immediates_too);
}

bool NodeProbe::name_running_callback(segment::Name& name) {
  const Phase phase = recorder_.phase();
  if (phase != Phase::kTimers && phase != Phase::kCheck) return false;
  const HandleScope scope(env_);
  napi_value function = call(running_callback_, phase == Phase::kTimers);
  if (!is_function(env_, function)) return false;

  std::array<char, 1024> buffer{};
  name.function.assign(text_of(env_, v8::debug_name(function), buffer));
  name.file.assign_tail(text_of(env_, v8::script_origin(function).resource_name(isolate_), buffer));
  name.line = static_cast<std::uint64_t>(v8::script_line(function)) + 1;
  return name != segment::Name{};
}

/// Null if JavaScript cannot run now, as in a worker that is being terminated.
napi_value NodeProbe::call(napi_ref function, bool argument) {
  napi_value callee = nullptr;
  napi_value flag = nullptr;
  napi_value result = nullptr;
  napi_get_reference_value(env_, function, &callee);
  napi_get_boolean(env_, argument, &flag);
  in_own_call_ = true;
  const napi_status status = napi_call_function(env_, callee, callee, 1, &flag, &result);
  in_own_call_ = false;
  if (status == napi_ok) return result;
  napi_get_and_clear_last_exception(env_, &result);
  return nullptr;
}

}  // namespace loopcore::node
