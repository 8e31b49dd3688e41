#include "loopcore/runtime/core.h"

#include <csignal>
#include <stdexcept>

#include "loopcore/result.h"
#include "loopcore/runtime/owned_handle.h"

namespace loopcore::detail {
namespace {

thread_local Core* on_this_thread = nullptr;

void ignore_sigpipe_unless_handled() {
  struct sigaction present {};
  if (sigaction(SIGPIPE, nullptr, &present) == 0 && present.sa_handler == SIG_DFL) std::signal(SIGPIPE, SIG_IGN);
}

}  // namespace

Core::InitializedLoop::InitializedLoop() : uv_loop_t{} {
  if (on_this_thread != nullptr) throw std::logic_error("this thread has a loopcore::Loop already");
  if (const int status = uv_loop_init(this); status != 0) throw std::system_error(uv_error(status), "uv_loop_init");
}

Core::Core(const LoopOptions& options)
    : meter(loop, options),
      dispatcher(loop, meter, options.drain),
      timers(loop, dispatcher, meter),
      immediates(loop, dispatcher, meter) {
  loop.data = this;
  on_this_thread = this;
  ignore_sigpipe_unless_handled();
}

void Core::shut_down() {
  dispatcher.shut_down();
  before_exit.reset();
  // Destroying a callback or a coroutine can queue or open more, so this goes round until nothing is left.
  while (discard_work() || !pool_requests.empty() || !open_handles.empty()) {
    LoopProbe::run(&uv_run, loop, pool_requests.empty() ? UV_RUN_NOWAIT : UV_RUN_ONCE);
  }
  meter.detach();
  uv_walk(
      &loop, [](uv_handle_t* handle, void*) { uv_close(handle, nullptr); }, nullptr);
  while (uv_run(&loop, UV_RUN_DEFAULT) != 0) continue;
  uv_loop_close(&loop);
  on_this_thread = nullptr;
}

bool Core::discard_work() {
  for (uv_req_t* request : pool_requests) uv_cancel(request);
  // Closing one ends what waits on it, which may destroy or open others. Each stays until its close callback.
  for (OwnedHandle* handle : std::vector(open_handles.begin(), open_handles.end())) handle->cancel();
  bool had_any = timers.cancel_all();
  had_any |= immediates.cancel_all();
  had_any |= dispatcher.discard_queued();
  return had_any;
}

void Core::run() {
  if (is_running_) throw std::logic_error("Loop::run was called from one of its own callbacks");
  dispatcher.rethrow_unhandled();
  is_running_ = true;
  dispatcher.end_batch();
  do {
    LoopProbe::run(&uv_run, loop, UV_RUN_DEFAULT);
    if (is_stopping() || !before_exit) break;
    const auto hook = before_exit;
    dispatcher.dispatch(hook->origin(), *hook);
  } while (uv_loop_alive(&loop) != 0 || is_stopping());
  is_running_ = is_stopped_ = false;
  dispatcher.rethrow_unhandled();
}

void Core::stop() {
  is_stopped_ = true;
  uv_stop(&loop);
}

void queue_microtask(Callback<> task) {
  if (on_this_thread != nullptr) on_this_thread->dispatcher.queue_microtask(std::move(task));
}

void report_unhandled(std::exception_ptr error) {
  queue_microtask({Origin{}, [error = std::move(error)] { std::rethrow_exception(error); }});
}

}  // namespace loopcore::detail
