#include "loopcore/result.h"
#include "loopcore/runtime/owned_handle.h"

namespace loopcore {
namespace {

class SignalWatcher final : public detail::OwnedHandle {
 public:
  explicit SignalWatcher(Callback<> callback) : callback_(std::move(callback)) {}

  int start(uv_loop_t& loop, int number) {
    if (const int status = uv_signal_init(&loop, &handle_); status != 0) return status;
    opened(&handle_);
    set_referenced(false);
    return uv_signal_start(&handle_, &on_signal, number);
  }

 private:
  static void on_signal(uv_signal_t* handle, int /*number*/) {
    auto& self = self_of<SignalWatcher>(handle);
    self.core().dispatcher.dispatch(self.callback_.origin(), self.callback_);
  }

  uv_signal_t handle_{};
  Callback<> callback_;
};

}  // namespace

Handle Loop::on_signal(int number, Callback<> callback) {
  const auto watcher = detail::make_ref<SignalWatcher>(detail::required(callback));
  Handle handle(watcher);
  if (const int status = watcher->start(core_->loop, number); status != 0) {
    throw std::system_error(uv_error(status), "signal " + std::to_string(number));
  }
  return handle;
}

}  // namespace loopcore
