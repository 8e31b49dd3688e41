#include "loopcore/runtime/dispatcher.h"

namespace loopcore::detail {

void Dispatcher::end_batch() {
  if (ticks_.waiting.empty() && microtasks_.waiting.empty()) return;
  meter_.begin_callback();
  drain();
  meter_.end_callback();
}

void Dispatcher::run_all(Tasks& tasks) {
  while (!tasks.waiting.empty()) {
    Task& task = tasks.waiting.pop_in_place();
    meter_.set_depth(tasks.queue, tasks.waiting.size());
    meter_.waited(tasks.queue, task.queued_at);
    run_piece(task.callback.origin(), task.callback);
    task.callback.reset();
  }
}

void Dispatcher::set_error_handler(Callback<std::exception_ptr> handler) {
  error_handler_ = handler ? std::make_shared<Callback<std::exception_ptr>>(std::move(handler)) : nullptr;
}

void Dispatcher::handle_error(std::exception_ptr error) {
  try {
    if (const auto handler = error_handler_) return (*handler)(error);
  } catch (...) {
    error = std::current_exception();
  }
  unhandled_.push_back(std::move(error));
  uv_stop(&loop_);
}

void Dispatcher::rethrow_unhandled() {
  if (unhandled_.empty()) return;
  const std::exception_ptr error = unhandled_.front();
  unhandled_.pop_front();
  std::rethrow_exception(error);
}

void Dispatcher::shut_down() {
  is_shut_down_ = true;
  error_handler_.reset();
}

bool Dispatcher::discard_queued() {
  const bool had_any = !ticks_.waiting.empty() || !microtasks_.waiting.empty();
  drain();
  return had_any;
}

}  // namespace loopcore::detail
