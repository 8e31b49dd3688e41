#include <mutex>
#include <vector>

#include "loopcore/result.h"
#include "loopcore/runtime/owned_handle.h"

namespace loopcore {
namespace detail {

/// Open while any Poster exists, or anything that one posted is still to run.
class Receiver final : public OwnedHandle {
 public:
  void open(uv_loop_t& loop) {
    if (const int status = uv_async_init(&loop, &handle_, &on_wake); status != 0)
      throw std::system_error(uv_error(status));
    opened(&handle_);
    accepts_ = true;
  }

  /// From any thread. An empty callback says that the last Poster has gone.
  bool send(Callback<>&& callback) {
    const std::lock_guard lock(mutex_);
    if (!accepts_) return false;
    posted_.push_back(std::move(callback));
    uv_async_send(&handle_);
    return true;
  }

 private:
  static void on_wake(uv_async_t* handle) {
    auto& self = self_of<Receiver>(handle);
    for (Callback<>& callback : self.take_posted(true)) {
      if (!callback) return self.cancel();
      self.core().dispatcher.dispatch(callback.origin(), [&] { Callback<>(std::move(callback))(); });
    }
  }

  void on_closing() override { take_posted(false); }

  std::vector<Callback<>> take_posted(bool accepts_more) {
    const std::lock_guard lock(mutex_);
    accepts_ = accepts_more;
    return std::move(posted_);
  }

  uv_async_t handle_{};
  std::mutex mutex_;
  bool accepts_ = false;
  std::vector<Callback<>> posted_;
};

struct Mailbox {
  ~Mailbox() { receiver->send({}); }
  std::shared_ptr<Receiver> receiver = std::make_shared<Receiver>();
};

}  // namespace detail

Poster::Poster(std::shared_ptr<detail::Mailbox> mailbox) : mailbox_(std::move(mailbox)) {}

bool Poster::post(Callback<> callback) const {
  return mailbox_ && mailbox_->receiver->send(detail::required(callback));
}

Poster Loop::poster() {
  auto mailbox = std::make_shared<detail::Mailbox>();
  mailbox->receiver->open(core_->loop);
  return Poster(std::move(mailbox));
}

}  // namespace loopcore
