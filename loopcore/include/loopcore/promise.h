#pragma once

#include <coroutine>
#include <exception>
#include <memory>
#include <optional>
#include <stdexcept>
#include <type_traits>
#include <utility>
#include <variant>

#include "loopcore/callback.h"
#include "loopcore/request.h"

namespace loopcore {

template <class Value = void>
class Promise;
template <class Value = void>
class Resolver;

/// What a promise fails with when its resolver is destroyed unused.
struct BrokenPromise : std::logic_error {
  BrokenPromise() : std::logic_error("the promise's resolver was destroyed unused") {}
};

namespace detail {

// Both go to this thread's loop, and are dropped if it has none.
void queue_microtask(Callback<> task);
void report_unhandled(std::exception_ptr error);

template <class Value>
struct PromiseState {
  using Stored = std::conditional_t<std::is_void_v<Value>, std::monostate, Value>;

  std::optional<Stored> value;
  std::exception_ptr error;
  bool is_broken = false;
  bool is_taken = false;
  Callback<> continuation;
  Strand* producer = nullptr;  ///< The coroutine that will settle it, if one will.

  ~PromiseState() {
    if (error && !is_taken) report_unhandled(error);
  }

  [[nodiscard]] bool is_settled() const { return value || error || is_broken; }

  void when_settled(Callback<> task) {
    if (is_settled()) return queue_microtask(std::move(task));
    continuation = std::move(task);
  }

  Value take() {
    is_taken = true;
    if (is_broken) throw BrokenPromise();
    if (error) std::rethrow_exception(error);
    if constexpr (!std::is_void_v<Value>) return std::move(*value);
  }
};

template <class Type>
struct Unwrapped {
  using Value = Type;
};
template <class Inner>
struct Unwrapped<Promise<Inner>> {
  using Value = Inner;
};

/// Destroys a suspended coroutine that will never be resumed, as when the loop is destroyed first.
class Suspended {
 public:
  explicit Suspended(std::coroutine_handle<> coroutine) : coroutine_(coroutine) {}
  Suspended(Suspended&& other) noexcept : coroutine_(std::exchange(other.coroutine_, nullptr)) {}
  ~Suspended() {
    if (coroutine_) coroutine_.destroy();
  }
  void operator()() { std::exchange(coroutine_, nullptr).resume(); }

 private:
  std::coroutine_handle<> coroutine_;
};

template <class Awaitable>
decltype(auto) awaiter_of(Awaitable&& awaitable) {
  if constexpr (requires { std::forward<Awaitable>(awaitable).operator co_await(); }) {
    return std::forward<Awaitable>(awaitable).operator co_await();
  } else if constexpr (requires { operator co_await(std::forward<Awaitable>(awaitable)); }) {
    return operator co_await(std::forward<Awaitable>(awaitable));
  } else {
    return std::forward<Awaitable>(awaitable);
  }
}

/// Around an awaitable of the program's own, which may resume its coroutine from within another.
template <class Awaitable>
struct ForeignAwaiter {
  decltype(awaiter_of(std::declval<Awaitable>())) inner;
  Strand* strand;

  bool await_ready() { return static_cast<bool>(inner.await_ready()); }
  template <class Coroutine>
  auto await_suspend(std::coroutine_handle<Coroutine> coroutine) {
    coroutine.promise().suspend();
    return inner.await_suspend(coroutine);
  }
  decltype(auto) await_resume() {
    running_strand = strand;
    return inner.await_resume();
  }
};

/// Keeps running_strand true as one coroutine starts, suspends and ends.
class CoroutineStrand {
 public:
  CoroutineStrand() { strand_.caller = std::exchange(running_strand, &strand_); }
  CoroutineStrand(const CoroutineStrand&) = delete;
  CoroutineStrand& operator=(const CoroutineStrand&) = delete;
  ~CoroutineStrand() { suspend(); }

  template <class Awaitable>
  decltype(auto) await_transform(Awaitable&& awaitable) {
    using Plain = std::remove_cvref_t<Awaitable>;
    if constexpr (std::is_same_v<Plain, Serving> || !std::is_same_v<typename Unwrapped<Plain>::Value, Plain>) {
      return std::forward<Awaitable>(awaitable);
    } else {
      return ForeignAwaiter<Awaitable>{awaiter_of(std::forward<Awaitable>(awaitable)), &strand_};
    }
  }

  Strand* strand() { return &strand_; }
  Strand* suspend() {
    if (running_strand == &strand_) running_strand = strand_.caller;
    strand_.caller = nullptr;
    return &strand_;
  }
  void serve(std::shared_ptr<const void> request) {
    strand_.request = request.get();
    request_ = std::move(request);
  }

 private:
  Strand strand_;
  std::shared_ptr<const void> request_;
};

template <class Value>
struct CoroutineBase;
template <class Value>
struct Coroutine;

}  // namespace detail

/// The end of a promise that settles it. Only its first use counts.
template <class Value>
class Resolver {
 public:
  Resolver() = default;
  Resolver(Resolver&&) noexcept = default;
  Resolver& operator=(Resolver other) noexcept {
    std::swap(state_, other.state_);
    return *this;
  }
  ~Resolver() {
    settle([](State& state) { state.is_broken = true; });
  }

  /// Starts a new promise.
  Promise<Value> promise() {
    *this = {};
    state_ = std::make_shared<State>();
    return Promise<Value>(state_);
  }

  /// Whether its promise is still to be settled.
  explicit operator bool() const { return state_ != nullptr; }

  template <class... Given>
  void resolve(Given&&... value) {
    settle([&](State& state) { state.value.emplace(std::forward<Given>(value)...); });
  }

  void reject(std::exception_ptr error) {
    settle([&](State& state) { state.error = std::move(error); });
  }

  /// Settles with what `produce` returns or throws. If that is a promise, this one follows it, as in JavaScript.
  template <class Produce>
  void settle_with(Produce&& produce, [[maybe_unused]] const Origin& origin = {}) && {
    using Produced = std::invoke_result_t<Produce>;
    try {
      if constexpr (std::is_same_v<Produced, Promise<Value>>) {
        Produced inner = produce();
        detail::queue_microtask({origin, [self = std::move(*this), inner = std::move(inner), origin]() mutable {
                                   std::move(inner).forward_to(std::move(self), origin,
                                                               [](State& state) { return state.take(); });
                                 }});
      } else if constexpr (std::is_void_v<Produced>) {
        produce();
        resolve();
      } else {
        resolve(produce());
      }
    } catch (...) {
      reject(std::current_exception());
    }
  }

 private:
  using State = detail::PromiseState<Value>;

  template <class Fill>
  void settle(Fill fill) {
    if (!state_) return;
    fill(*state_);
    const std::shared_ptr<State> state = std::move(state_);
    if (state->continuation) detail::queue_microtask(std::move(state->continuation));
  }

  std::shared_ptr<State> state_;
};

/// A value that comes later, for one consumer on the loop's thread: use `then`, `otherwise` or `co_await`, once.
///
/// The consumer always runs as a microtask, as in JavaScript. A function that returns a Promise may be a coroutine. It
/// starts at once, and goes on even if its promise is dropped. A failure that nobody takes goes to Loop::on_error.
template <class Value>
class Promise {
  using State = detail::PromiseState<Value>;

 public:
  using promise_type = detail::Coroutine<Value>;

  Promise(Promise&&) noexcept = default;
  Promise& operator=(Promise&&) noexcept = default;

  template <class... Given>
  static Promise resolved(Given&&... value) {
    Resolver<Value> resolver;
    Promise promise = resolver.promise();
    resolver.resolve(std::forward<Given>(value)...);
    return promise;
  }

  /// `next` gets the value, and may return a value or a promise. A failure passes it by.
  template <class Next>
  auto then(Next next, std::source_location where = std::source_location::current()) && {
    return std::move(*this).chain(where, [next = std::move(next)](State& state) mutable {
      if constexpr (std::is_void_v<Value>) {
        state.take();
        return next();
      } else {
        return next(state.take());
      }
    });
  }

  /// `recover` gets the failure's std::exception_ptr, and returns a value in its place.
  template <class Recover>
  Promise otherwise(Recover recover, std::source_location where = std::source_location::current()) && {
    return std::move(*this).chain(where, [recover = std::move(recover)](State& state) mutable -> Value {
      try {
        return state.take();
      } catch (...) {
        return recover(std::current_exception());
      }
    });
  }

  class Awaiter {
   public:
    explicit Awaiter(std::shared_ptr<State> state) : state_(std::move(state)) {}
    bool await_ready(std::source_location where = std::source_location::current()) {
      where_ = where;
      return false;
    }
    template <class Coroutine>
    void await_suspend(std::coroutine_handle<Coroutine> coroutine) {
      if constexpr (std::is_base_of_v<detail::CoroutineStrand, Coroutine>) {
        strand_ = coroutine.promise().suspend();
        if (state_->producer != nullptr && !state_->is_settled()) state_->producer->awaiter = strand_;
      }
      state_->when_settled({Origin{where_}, detail::Suspended(coroutine)});
    }
    Value await_resume() {
      detail::running_strand = strand_;
      return state_->take();
    }

   private:
    std::shared_ptr<State> state_;
    std::source_location where_;
    detail::Strand* strand_ = nullptr;
  };
  Awaiter operator co_await() { return Awaiter(release()); }

 private:
  template <class>
  friend class Resolver;
  template <class>
  friend struct detail::CoroutineBase;

  explicit Promise(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> release() {
    if (!state_) throw std::logic_error("a promise has one consumer, and this one has had it");
    return std::move(state_);
  }

  template <class Step>
  auto chain(std::source_location where, Step step) && {
    Resolver<typename detail::Unwrapped<std::invoke_result_t<Step, State&>>::Value> resolver;
    auto next = resolver.promise();
    std::move(*this).forward_to(std::move(resolver), Origin{where}, std::move(step));
    return next;
  }

  template <class Target, class Step>
  void forward_to(Target resolver, const Origin& origin, Step step) && {
    const std::shared_ptr<State> state = release();
    state->when_settled({origin, [state, origin, resolver = std::move(resolver), step = std::move(step)]() mutable {
                           std::move(resolver).settle_with([&] { return step(*state); }, origin);
                         }});
  }

  std::shared_ptr<State> state_;
};

namespace detail {

template <class Value>
struct CoroutineBase : CoroutineStrand {
  Resolver<Value> resolver;

  Promise<Value> get_return_object() {
    Promise<Value> promise = resolver.promise();
    promise.state_->producer = strand();
    return promise;
  }
  std::suspend_never initial_suspend() { return {}; }
  std::suspend_never final_suspend() noexcept { return {}; }
  void unhandled_exception() { resolver.reject(std::current_exception()); }
};

template <class Value>
struct Coroutine : CoroutineBase<Value> {
  void return_value(Value value) { this->resolver.resolve(std::move(value)); }
};

template <>
struct Coroutine<void> : CoroutineBase<void> {
  void return_void() { resolver.resolve(); }
};

}  // namespace detail
}  // namespace loopcore
