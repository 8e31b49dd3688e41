#pragma once

// Destroying a handle cancels what it stands for. That is safe anywhere on the loop's thread: in its own callback, and
// after the loop has gone, too.

#include <memory>
#include <utility>

#include "loopcore/callback.h"
#include "loopcore/ref.h"

namespace loopcore {
namespace detail {

/// The loop's side of a handle.
class Scheduled : public Counted {
 public:
  virtual void cancel() = 0;
  virtual void set_referenced(bool referenced) = 0;
};

class TimerState;
struct Mailbox;

}  // namespace detail

class [[nodiscard("destroying a handle cancels it; keep it, or call detach()")]] Handle {
 public:
  Handle() = default;
  explicit Handle(detail::Ref<detail::Scheduled> state) : state_(std::move(state)) {}
  Handle(Handle &&) noexcept = default;
  Handle& operator=(Handle other) noexcept {
    std::swap(state_, other.state_);
    return *this;
  }
  ~Handle() { cancel(); }

  void cancel() {
    if (const auto state = std::move(state_)) state->cancel();
  }
  /// Lets it go on with no handle.
  void detach() { state_.reset(); }

  /// Whether it keeps Loop::run from returning.
  void ref() { set_referenced(true); }
  void unref() { set_referenced(false); }

 protected:
  detail::Ref<detail::Scheduled> state_;

 private:
  void set_referenced(bool referenced) {
    if (state_) state_->set_referenced(referenced);
  }
};

class [[nodiscard("destroying a timer cancels it; keep it, or call detach()")]] Timer : public Handle {
 public:
  Timer() = default;
  explicit Timer(const detail::Ref<detail::TimerState>& state);

  /// Starts the delay again from now, even if the timer has fired. Does nothing once it is cancelled.
  void refresh();
};

/// Hands callbacks to a loop from any thread. The loop keeps running while a copy exists.
class Poster {
 public:
  explicit Poster(std::shared_ptr<detail::Mailbox> mailbox);

  /// They run in the poll phase, in the order posted. False if the loop has been destroyed.
  bool post(Callback<> callback) const;

 private:
  std::shared_ptr<detail::Mailbox> mailbox_;
};

}  // namespace loopcore
