#include "loopcore/probe/loop_probe.h"

#include <unistd.h>

#include <cerrno>
#include <functional>

#include "loopcore/probe/attach_error.h"
#include "loopcore/probe/libuv_private.h"
#include "loopcore/probe/libuv_trial.h"
#include "loopcore/probe/pool_hook.h"

namespace loopcore {
namespace {

namespace uv = libuv_private;

/// How far into a wait a count of handles that could not be afforded is made up for.
constexpr int kOwedCountAfterMs = 100;

/// Its address tells this copy of the probe from any other.
char this_copy;

LoopProbe& probe_of(uv_loop_t& loop) { return *static_cast<LoopProbe*>(uv::probe(loop)); }

}  // namespace

LoopProbe::LoopProbe(const Libuv& libuv, uv_loop_t& loop, const ProbeOptions& options)
    : libuv_(libuv), loop_(loop), marks_callbacks_(!options.host_reports_callbacks) {
  if (uv::probe(loop) != nullptr) throw AttachError("this loop is watched already", EEXIST);
  if (!hook_polls(uv::address_in_libuv(loop))) {
    throw AttachError("libuv's wait for I/O cannot be observed; is the C library linked statically?", ENOTSUP);
  }

  RunningStack::yield_signal_when_asked();

  segment::Identity& identity = segment().identity;
  identity.is_main = platform::thread_id() == getpid() ? 1 : 0;
  identity.attached_at = segment().activity.latest()->since;
  identity.abilities = options.host_abilities;
  recorder_.set_open_call(&nested_runs_);
  recorder_.queue(Queue::kReadyIo).set(0);
  const LibuvTrust trust = options.is_trial ? LibuvTrust::kPhasesAndPool : trust_in(libuv_, uv::address_in_libuv(loop));
  if (trust >= LibuvTrust::kPhases) {
    tracker_.emplace(libuv_, loop, recorder_, clock(), marks_callbacks_);
    handle_counter_.emplace(loop, publication_);
    handle_counter_->take(clock().now(), 0);
    identity.abilities |= segment::kPhaseTimes | segment::kCallbackTimes | segment::kHandleCounts;
    if (marks_callbacks_) identity.abilities |= segment::kTimerLateness;
  }
  if (trust == LibuvTrust::kPhasesAndPool && hook_pool(libuv_, uv::address_in_libuv(loop))) {
    jobs_.reset(new JobTracker(publication_.segment.mapping(), clock(), publication_.sampler, options.job_namer));
    publication_.job_notes = &jobs_->notes();
    identity.abilities |= segment::kThreadPoolJobs;
  }

  ProcessDescription process = options.process;
  process.libuv_version = libuv_.uv_version_string();
  publication_.sampler.set_requests(options.requests);
  if (!options.is_trial) AgentLink::publish(publication_, process);

  uv::probe(loop) = this;
  uv::probe_copy(loop) = &this_copy;
  start_markers();
}

LoopProbe::~LoopProbe() {
  recorder_.finish(clock().now());
  stop_expecting_poll(this);
  libuv_.uv_prepare_stop(&before_poll_);
  libuv_.uv_check_stop(&after_check_);
  uv::probe(loop_) = nullptr;
  AgentLink::withdraw(publication_);
}

LoopProbe* LoopProbe::of(uv_loop_t& loop) {
  return uv::probe_copy(loop) == &this_copy ? static_cast<LoopProbe*>(uv::probe(loop)) : nullptr;
}

bool LoopProbe::is_another_copys(uv_loop_t& loop) {
  return uv::probe_copy(loop) != nullptr && uv::probe_copy(loop) != &this_copy;
}

int LoopProbe::run(decltype(&::uv_run) uv_run, uv_loop_t& loop, uv_run_mode mode) {
  LoopProbe* probe = of(loop);
  if (probe == nullptr) return uv_run(&loop, mode);
  // Some programs run a loop again from one of its own callbacks. Others leave a run by longjmp, and start a new one.
  const void* frame = __builtin_frame_address(0);
  const bool is_nested = probe->is_running_ && std::less{}(frame, probe->outermost_run_);
  probe->nested_runs_ = is_nested ? probe->nested_runs_ + 1 : 0;
  if (!is_nested) probe->outermost_run_ = frame;
  probe->set_running(true);
  probe->note_thread();
  probe->cover_new_work();

  const int result = uv_run(&loop, mode);

  probe = of(loop);
  if (probe == nullptr) return result;
  if (is_nested && probe->nested_runs_ > 0) --probe->nested_runs_;
  probe->recorder_.check_nesting();
  if (!is_nested) {
    probe->set_running(false);
    probe->recorder_.leave(probe->clock().now());
  }
  return result;
}

/// A loop may be set up on one thread and run on another.
void LoopProbe::note_thread() {
  if (publication_.thread.load(std::memory_order_relaxed) == pthread_self()) return;
  publication_.thread = pthread_self();
  segment().progress.thread = static_cast<std::uint32_t>(platform::thread_id());
}

void LoopProbe::set_running(bool running) {
  is_running_ = running;
  if (tracker_) tracker_->set_predicts_leaving(!running);
}

void LoopProbe::cover_new_work() {
  if (tracker_) tracker_->cover_new_work();
}

bool LoopProbe::park(Instant until) {
  const Instant at = clock().now();
  if (!recorder_.is_busy() || recorder_.is_nested() || until <= at) return false;
  if (handle_counter_) handle_counter_->take_if_affordable(at, tracker_->handles_closed());
  if (publication_.listeners.measure()) return false;
  recorder_.park(at, until);
  return true;
}

void LoopProbe::on_before_poll(uv_prepare_t* handle) {
  LoopProbe& probe = probe_of(*handle->loop);
  probe.has_polled_ = false;
  probe.note_thread();
  expect_poll(probe.libuv_.uv_backend_fd(handle->loop), &probe);
}

void LoopProbe::start_markers() {
  libuv_.uv_prepare_init(&loop_, &before_poll_);
  libuv_.uv_unref(reinterpret_cast<uv_handle_t*>(&before_poll_));
  uv::hide(before_poll_);
  libuv_.uv_prepare_start(&before_poll_, &on_before_poll);

  libuv_.uv_check_init(&loop_, &after_check_);
  libuv_.uv_unref(reinterpret_cast<uv_handle_t*>(&after_check_));
  uv::hide(after_check_);
  libuv_.uv_check_start(&after_check_, [](uv_check_t* handle) {
    LoopProbe& probe = probe_of(*handle->loop);
    stop_expecting_poll(&probe);
    if (probe.tracker_) probe.tracker_->after_check();
  });

  if (!tracker_) return;
  uv::run_last(before_poll_);
  uv::run_last(after_check_);
}

int LoopProbe::observe_poll(const PollCall& call) {
  const bool is_first = !std::exchange(has_polled_, true);
  Instant at = clock().now();
  recorder_.check_nesting();
  // With its idle-time metrics on, libuv looks before it waits. If it found nothing, that ended no iteration.
  if (is_first || has_run_callbacks_) recorder_.poll(at, !is_first);

  const bool will_wait = call.timeout_ms != 0;
  const bool count_is_owed = handle_counter_ && (is_first || will_wait) &&
                             !handle_counter_->take_if_affordable(at, tracker_->handles_closed());
  int ready = 0;
  if (will_wait) {
    recorder_.queue(Queue::kReadyIo).set(0);
    recorder_.begin_wait(at, uv::loop_time(loop_));
    ready = wait(call, count_is_owed);
  } else {
    ready = call.make(0);
  }

  const int poll_error = ready < 0 ? errno : 0;
  if (will_wait || (ready > 0 && marks_callbacks_)) at = clock().now();
  if (will_wait) recorder_.end_wait(at);
  if (will_wait && segment().control.wants_waking.load(std::memory_order_relaxed) != 0) [[unlikely]] {
    AgentLink::wake_agent(segment());
  }
  has_run_callbacks_ = ready > 0;
  recorder_.queue(Queue::kReadyIo).set(std::max(ready, 0));
  if (tracker_) ready = tracker_->after_poll(call, ready, at, is_first);
  if (ready < 0) errno = poll_error;
  return ready;
}

/// A loop that falls quiet must not keep showing the counts of its last busy moment. libuv sees one wait either way.
int LoopProbe::wait(const PollCall& call, bool count_is_owed) {
  const bool is_endless = call.timeout_ms < 0;
  if (!count_is_owed || (!is_endless && call.timeout_ms <= kOwedCountAfterMs)) return call.make(call.timeout_ms);
  if (const int ready = call.make(kOwedCountAfterMs); ready != 0) return ready;
  handle_counter_->take(clock().now(), tracker_->handles_closed());
  return call.make(is_endless ? -1 : call.timeout_ms - kOwedCountAfterMs);
}

}  // namespace loopcore
