#include "loopcore/node/node_probe.h"

#include <algorithm>
#include <array>
#include <string_view>

namespace loopcore::node {
namespace {

using Milliseconds = std::chrono::duration<double, std::milli>;

// Indices of Node's ImmediateInfo.
constexpr int kImmediateCount = 0;
constexpr int kHasOutstanding = 2;

Nanos from_ms(double ms) { return std::chrono::duration_cast<Nanos>(Milliseconds{ms}); }

segment::GcKind kind_of_gc(int type) {
  using enum segment::GcKind;
  return type == v8::kMarkCompact          ? kMajor
         : type == v8::kIncrementalMarking ? kIncremental
         : type == v8::kWeakCallbacks      ? kWeakCallbacks
                                           : kMinor;
}

}  // namespace

NodeProbe::NodeProbe(napi_env env, uv_loop_t& loop, const ProcessDescription& process, const SchedulerHooks& hooks)
    : env_(env),
      immediate_info_(hooks.immediate_info),
      referenced_timers_(hooks.referenced_timers),
      held_(HeldValues::share(isolate_, hooks.held, hooks.dictionary)),
      probe_(linked_libuv(), loop,
             {.process = process,
              .host_reports_callbacks = true,
              .host_abilities = segment::kGcPauses | (has_scheduler_hooks() ? segment::kTimerLateness : 0U),
              .job_namer = &job_namer_}) {
  loopcore::of_this_thread<NodeProbe*>() = this;
  if (has_scheduler_hooks()) {
    napi_create_reference(env, hooks.running_callback, 1, &running_callback_);
    napi_create_reference(env, hooks.next_immediate, 1, &next_immediate_);
    if (probe_.sees_phases()) recorder_.set_namer(this);
  }
  v8::add_before_call(isolate_, &on_call);
  v8::add_after_microtasks(isolate_, &on_microtasks_drained, this);
  v8::add_before_gc(isolate_, &on_gc_start, this, v8::kEveryKindOfGc);
  v8::add_after_gc(isolate_, &on_gc_end, this, v8::kEveryKindOfGc);
}

NodeProbe::~NodeProbe() {
  if (observes_sleeps_) observe_sleeps(nullptr);
  probe_.set_stack_source(nullptr);
  v8::remove_before_call(isolate_, &on_call);
  v8::remove_after_microtasks(isolate_, &on_microtasks_drained, this);
  v8::remove_before_gc(isolate_, &on_gc_start, this);
  v8::remove_after_gc(isolate_, &on_gc_end, this);
  if (has_scheduler_hooks()) {
    napi_delete_reference(env_, running_callback_);
    napi_delete_reference(env_, next_immediate_);
  }
  loopcore::of_this_thread<NodeProbe*>() = nullptr;
}

void NodeProbe::start_sampling(napi_value landmark) {
  sampler_.start(landmark);
  if (sampler_.heap() != nullptr) recorder_.set_open_call(sampler_.heap()->exit_frame_field());
}

void NodeProbe::try_promises(napi_value trial) {
  sampler_.try_promises(trial);
  probe_.set_stack_source(&sampler_);
}

void NodeProbe::write_time(Instant at) { exchange_.now_ms = static_cast<double>((at - attached_at_).count()) * 1e-6; }

void NodeProbe::read_shape() {
  // A full GC may give an address to another shape. Addresses have 48 bits, and a double holds 53.
  const Tagged shape = held_->take_shape();
  exchange_.shape = shape == 0 ? std::numeric_limits<double>::quiet_NaN()
                               : static_cast<double>(static_cast<std::int64_t>(shape / 8 | full_gcs_ % 256 << 45U));
}

void NodeProbe::timer_fires() {
  const Instant at = clock_.now();
  write_time(at);
  if (!recorder_.is_in(Phase::kTimers)) recorder_.enter(Phase::kTimers, at);
  recorder_.begin_callback(at);
  if (exchange_.due_ms >= 0)
    recorder_.timer_fired(at, attached_at_ + from_ms(exchange_.due_ms), from_ms(exchange_.delay_ms));
}

/// V8 calls this for nested entries too.
void NodeProbe::on_call(v8::Isolate* /*isolate*/) {
  NodeProbe* self = of_this_thread();
  if (self != nullptr && !self->recorder_.in_callback() && !self->in_own_call_) self->begin_callback();
}

void NodeProbe::begin_callback() {
  const Phase phase = recorder_.phase();
  if (!recorder_.is_busy() || phase == Phase::kStartup) return;
  if (has_scheduler_hooks() && phase == Phase::kTimers) return;  // Each timer announces itself.
  recorder_.begin_callback(clock_.now());
}

void NodeProbe::on_microtasks_drained(v8::Isolate* /*isolate*/, void* self) {
  static_cast<NodeProbe*>(self)->end_callback();
}

void NodeProbe::end_callback() {
  if (recorder_.is_nested()) recorder_.check_nesting();
  if (!recorder_.has_polled() && (recorder_.is_in(Phase::kStartup) || recorder_.is_in(Phase::kPoll))) {
    probe_.cover_new_work();
    heap_.read_if_due(clock_.now());
  }
  // A microtask has queued a tick, so Node goes round again.
  if (recorder_.queue(Queue::kNextTick).depth.load(std::memory_order_relaxed) > 0) return;
  if (!recorder_.in_callback()) return release_finished_work();

  const Instant at = clock_.now();
  recorder_.end_callback(at);
  release_finished_work();
  heap_.read_if_due(at);
  if (recorder_.phase() != Phase::kCheck || !has_scheduler_hooks()) return;
  const bool is_within_batch = immediate_info_[kHasOutstanding] != 0;
  const bool another_follows = is_within_batch && immediate_info_[kImmediateCount] > 0;
  recorder_.queue(Queue::kImmediates)
      .set(static_cast<std::int32_t>(immediate_info_[kImmediateCount] - (another_follows ? 1 : 0)));
  if (another_follows) recorder_.begin_callback(at);
  if (!is_within_batch) return;
  const HandleScope scope(env_);
  call(next_immediate_);
}

void NodeProbe::release_finished_work() {
  if (!has_scheduler_hooks()) return;
  held_->release(Held::kTimerCallback, immediate_info_[kHasOutstanding] != 0  ? Held::kTimerCallback
                                       : immediate_info_[kImmediateCount] > 0 ? Held::kRunningImmediateCallback
                                                                              : Held::kQueuedImmediateCallback);
}

void NodeProbe::on_gc_start(v8::Isolate* /*isolate*/, int type, int /*flags*/, void* self) {
  auto& probe = *static_cast<NodeProbe*>(self);
  if (type != v8::kScavenge) ++probe.full_gcs_;
  if (type != v8::kScavenge) probe.sampler_.full_gc_begins();
  if (probe.gc_depth_++ > 0) return;
  probe.sampler_.gc_begins();
  probe.recorder_.begin_gc(probe.clock_.now());
}

void NodeProbe::on_gc_end(v8::Isolate* /*isolate*/, int type, int /*flags*/, void* self) {
  auto& probe = *static_cast<NodeProbe*>(self);
  if (type == v8::kMarkCompact) probe.heap_.read_after_full_gc();
  if (probe.gc_depth_ == 0 || --probe.gc_depth_ > 0) return;
  const Instant at = probe.clock_.now();
  probe.recorder_.end_gc(at, kind_of_gc(type));
  probe.heap_.read_if_due(at);
  probe.sampler_.gc_ends();
}

bool NodeProbe::name_running_callback(segment::Name& name) {
  const Phase phase = recorder_.phase();
  if (phase != Phase::kTimers && phase != Phase::kCheck) return false;
  const HandleScope scope(env_);
  napi_value function = call(running_callback_);
  if (!is_function(env_, function)) return false;
  while (is_function(env_, v8::bound_target(function))) function = v8::bound_target(function);

  std::array<char, 1024> buffer{};
  name.function.assign(text_of(env_, v8::debug_name(function), buffer));
  name.file.assign_tail(text_of(env_, v8::script_origin(function).resource_name(isolate_), buffer));
  name.line = static_cast<std::uint64_t>(v8::script_line(function)) + 1;
  return name != segment::Name{};
}

void NodeProbe::observe_parking(napi_value try_wait) {
  observes_sleeps_ = has_scheduler_hooks() && referenced_timers_ != nullptr && sampler_.heap() != nullptr;
  if (observes_sleeps_) observe_sleeps(this);
  // A short wait may be over before the thread gets to sleep.
  for (double timeout_ms = 0.02; observes_sleeps_ && callee_word_ == 0 && timeout_ms < 30; timeout_ms *= 4) {
    napi_value timeout = nullptr;
    napi_create_double(env_, timeout_ms, &timeout);
    if (napi_call_function(env_, try_wait, try_wait, 1, &timeout, nullptr) != napi_ok) break;
  }
  report_check(probe_.segment(), segment::kUnknownAtomicsWait, callee_word_ == 0);
  if (observes_sleeps_ && callee_word_ == 0) observe_sleeps(nullptr);
}

bool NodeProbe::going_to_sleep() {
  const auto* frame =
      reinterpret_cast<const Tagged*>(*sampler_.heap()->exit_frame_field());  // NOLINT(performance-no-int-to-ptr)
  if (frame == nullptr || gc_depth_ > 0) return false;
  const Tagged wait = (*held_)[Held::kAtomicsWait];
  if (callee_word_ != 0) return frame[callee_word_] == wait && probe_.park(first_referenced_timer());
  // The first two words are the caller's frame and the return address.
  constexpr std::size_t kWordsOfAFrame = 8;
  callee_word_ = static_cast<std::size_t>(std::find(frame + 2, frame + kWordsOfAFrame, wait) - frame) % kWordsOfAFrame;
  return false;
}

Instant NodeProbe::first_referenced_timer() const {
  const bool is_newest_unreferenced = *referenced_timers_ < exchange_.referenced_timers;
  const double due_ms = is_newest_unreferenced ? exchange_.first_due_but_newest_ms : exchange_.first_due_ms;
  return *referenced_timers_ > 0 && due_ms < Exchange::kNever ? attached_at_ + from_ms(due_ms) : Instant::max();
}

/// Null if JavaScript cannot run now, as in a worker that is being terminated.
napi_value NodeProbe::call(napi_ref function) {
  napi_value callee = nullptr;
  napi_value result = nullptr;
  napi_get_reference_value(env_, function, &callee);
  in_own_call_ = true;
  const napi_status status = napi_call_function(env_, callee, callee, 0, nullptr, &result);
  in_own_call_ = false;
  if (status == napi_ok) return result;
  napi_get_and_clear_last_exception(env_, &result);
  return nullptr;
}

}  // namespace loopcore::node
