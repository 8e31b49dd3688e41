#include "loopcore/runtime/immediate_queue.h"

namespace loopcore::detail {

ImmediateQueue::ImmediateQueue(uv_loop_t& loop, Dispatcher& dispatcher, Meter& meter)
    : dispatcher_(dispatcher), meter_(meter) {
  uv_idle_init(&loop, &keeps_poll_short_);
  uv_check_init(&loop, &check_);
  uv_unref(reinterpret_cast<uv_handle_t*>(&check_));
  check_.data = this;
}

Handle ImmediateQueue::add(Callback<> callback) {
  auto immediate = make_ref<Immediate>(this, meter_.stamp(), std::move(callback));
  queued_.push(immediate);
  meter_.set_depth(Queue::kImmediates, ++live_);
  count_referenced(1);
  uv_check_start(&check_, [](uv_check_t* check) { static_cast<ImmediateQueue*>(check->data)->run_queued(); });
  return Handle(immediate);
}

bool ImmediateQueue::cancel_all() {
  const bool had_any = !queued_.empty();
  while (!queued_.empty()) queued_.pop()->cancel();
  return had_any;
}

void ImmediateQueue::run_queued() {
  for (std::size_t left = queued_.size(); left > 0; --left) {
    const Ref<Immediate> immediate = queued_.pop();
    if (immediate->queue == nullptr) continue;
    dispatcher_.dispatch_in_batch(immediate->callback.origin(), [&] {
      meter_.waited(Queue::kImmediates, immediate->queued_at);
      immediate->take()();
    });
  }
  dispatcher_.end_batch();
  if (queued_.empty()) uv_check_stop(&check_);
}

void ImmediateQueue::count_referenced(int change) {
  referenced_ += change;
  if (referenced_ > 0) {
    uv_idle_start(&keeps_poll_short_, [](uv_idle_t*) {});
  } else {
    uv_idle_stop(&keeps_poll_short_);
  }
}

void ImmediateQueue::Immediate::set_referenced(bool referenced) {
  if (std::exchange(is_referenced, referenced) != referenced && queue != nullptr)
    queue->count_referenced(referenced ? 1 : -1);
}

Callback<> ImmediateQueue::Immediate::take() {
  if (queue == nullptr) return {};
  set_referenced(false);
  queue->meter_.set_depth(Queue::kImmediates, --queue->live_);
  queue = nullptr;
  return std::move(callback);
}

}  // namespace loopcore::detail
