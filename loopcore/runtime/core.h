#pragma once

#include <uv.h>

#include <memory>
#include <stdexcept>
#include <unordered_set>

#include "loopcore/loop.h"
#include "loopcore/runtime/dispatcher.h"
#include "loopcore/runtime/immediate_queue.h"
#include "loopcore/runtime/meter.h"
#include "loopcore/runtime/timer_queue.h"

namespace loopcore::detail {

class OwnedHandle;

/// Refused here, where the caller can be told, and not when its turn comes.
inline Callback<>&& required(Callback<>& callback) {
  if (!callback) throw std::invalid_argument("the callback is empty");
  return std::move(callback);
}

/// Everything behind a Loop.
class Core {
  struct InitializedLoop : uv_loop_t {
    InitializedLoop();
  };

 public:
  explicit Core(const LoopOptions& options);
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;

  static Core& of(uv_loop_t* loop) { return *static_cast<Core*>(loop->data); }

  void run();
  void stop();
  /// Ends all work and closes the loop. It must come before destruction.
  void shut_down();

  InitializedLoop loop;
  Meter meter;
  Dispatcher dispatcher;
  TimerQueue timers;
  ImmediateQueue immediates;
  std::shared_ptr<Callback<>> before_exit;  ///< Shared, so that it may replace itself.

  // What shut_down() must end.
  std::unordered_set<OwnedHandle*> open_handles;
  std::unordered_set<uv_req_t*> pool_requests;

 private:
  bool discard_work();
  [[nodiscard]] bool is_stopping() const { return is_stopped_ || dispatcher.has_unhandled(); }

  bool is_running_ = false;
  bool is_stopped_ = false;
};

}  // namespace loopcore::detail
