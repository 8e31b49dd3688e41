#pragma once

#include <uv.h>

#include "loopcore/runtime/dispatcher.h"

namespace loopcore::detail {

/// Runs, in each check phase, the immediates that were queued before it began.
class ImmediateQueue {
 public:
  ImmediateQueue(uv_loop_t& loop, Dispatcher& dispatcher, Meter& meter);

  Handle add(Callback<> callback);
  /// False if none was queued.
  bool cancel_all();

 private:
  struct Immediate final : Scheduled {
    Immediate(ImmediateQueue* owner, Instant at, Callback<> given)
        : queue(owner), queued_at(at), callback(std::move(given)) {}
    void cancel() override { take(); }
    void set_referenced(bool referenced) override;
    Callback<> take();

    ImmediateQueue* queue;  ///< Null once it has run or is cancelled.
    bool is_referenced = true;
    Instant queued_at;
    Callback<> callback;
  };

  void run_queued();
  void count_referenced(int change);

  Dispatcher& dispatcher_;
  Meter& meter_;
  uv_check_t check_{};
  uv_idle_t keeps_poll_short_{};  ///< And the loop alive, while a referenced immediate is queued.
  Fifo<Ref<Immediate>> queued_;   ///< Cancelled ones too.
  std::size_t live_ = 0;
  int referenced_ = 0;
};

}  // namespace loopcore::detail
