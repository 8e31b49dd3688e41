#include "loopcore/runtime/owned_handle.h"

namespace loopcore::detail {

void OwnedHandle::opened(void* handle) {
  handle_ = static_cast<uv_handle_t*>(handle);
  handle_->data = this;
  is_open_ = true;
  until_closed_ = Ref(this);
  core().open_handles.insert(this);
}

void OwnedHandle::close(Callback<> on_closed) {
  if (!std::exchange(is_open_, false)) return;
  on_closed_ = std::move(on_closed);
  on_closing();
  uv_close(handle_, [](uv_handle_t* handle) {
    Core& core = Core::of(handle->loop);
    Ref<OwnedHandle> self = std::move(self_of<OwnedHandle>(handle).until_closed_);
    core.open_handles.erase(self.get());
    Callback<> callback = std::move(self->on_closed_);
    // What it held may settle promises as it goes.
    self.reset();
    if (callback) core.dispatcher.dispatch(callback.origin(), [&] { Callback<>(std::move(callback))(); });
    core.dispatcher.end_batch();
  });
}

void OwnedHandle::set_referenced(bool referenced) {
  if (is_open_) (referenced ? uv_ref : uv_unref)(handle_);
}

}  // namespace loopcore::detail
