#include <mutex>
#include <vector>

#include "loopcore/result.h"
#include "loopcore/runtime/owned_handle.h"

namespace loopcore {
namespace detail {

/// All that other threads touch.
class Inbox {
 public:
  /// An empty callback says that the last Poster has gone.
  bool send(Callback<>&& callback) {
    const std::lock_guard lock(mutex_);
    if (bell_ == nullptr) return false;
    posted_.push_back(std::move(callback));
    uv_async_send(bell_);
    return true;
  }

  /// Later callbacks ring `bell`, or are refused if it is null.
  std::vector<Callback<>> take_posted(uv_async_t* bell) {
    const std::lock_guard lock(mutex_);
    bell_ = bell;
    return std::move(posted_);
  }

 private:
  std::mutex mutex_;
  uv_async_t* bell_ = nullptr;
  std::vector<Callback<>> posted_;
};

/// Open while any Poster exists, or anything that one posted is still to run.
class Receiver final : public OwnedHandle {
 public:
  explicit Receiver(std::shared_ptr<Inbox> inbox) : inbox_(std::move(inbox)) {}

  void open(uv_loop_t& loop) {
    if (const int status = uv_async_init(&loop, &handle_, &on_wake); status != 0)
      throw std::system_error(uv_error(status));
    opened(&handle_);
    inbox_->take_posted(&handle_);
  }

 private:
  static void on_wake(uv_async_t* handle) {
    auto& self = self_of<Receiver>(handle);
    for (Callback<>& callback : self.inbox_->take_posted(handle)) {
      if (!callback) return self.cancel();
      self.core().dispatcher.dispatch(callback.origin(), [&] { Callback<>(std::move(callback))(); });
    }
  }

  void on_closing() override { inbox_->take_posted(nullptr); }

  uv_async_t handle_{};
  std::shared_ptr<Inbox> inbox_;
};

struct Mailbox {
  ~Mailbox() { inbox->send({}); }
  std::shared_ptr<Inbox> inbox = std::make_shared<Inbox>();
};

}  // namespace detail

Poster::Poster(std::shared_ptr<detail::Mailbox> mailbox) : mailbox_(std::move(mailbox)) {}

bool Poster::post(Callback<> callback) const { return mailbox_ && mailbox_->inbox->send(detail::required(callback)); }

Poster Loop::poster() {
  auto mailbox = std::make_shared<detail::Mailbox>();
  detail::make_ref<detail::Receiver>(mailbox->inbox)->open(core_->loop);
  return Poster(std::move(mailbox));
}

}  // namespace loopcore
