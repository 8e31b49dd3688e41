#pragma once

#include <uv.h>

#include "loopcore/runtime/core.h"

namespace loopcore::detail {

/// A libuv handle that keeps itself in memory until libuv has finished closing it, whatever its owner does.
class OwnedHandle : public Scheduled {
 public:
  [[nodiscard]] bool is_open() const { return is_open_; }
  void close(Callback<> on_closed);
  void cancel() final { close({}); }
  void set_referenced(bool referenced) final;

 protected:
  /// Follows the handle's uv_*_init.
  void opened(void* handle);
  /// Ends what is waiting on it.
  virtual void on_closing() {}

  [[nodiscard]] Core& core() const { return Core::of(handle_->loop); }

  template <class Self, class UvHandle>
  static Self& self_of(UvHandle* handle) {
    return static_cast<Self&>(*static_cast<OwnedHandle*>(handle->data));
  }

 private:
  uv_handle_t* handle_ = nullptr;
  bool is_open_ = false;
  Ref<OwnedHandle> until_closed_;
  Callback<> on_closed_;
};

}  // namespace loopcore::detail
