#pragma once

#include <concepts>
#include <cstddef>
#include <new>
#include <source_location>
#include <type_traits>
#include <utility>

namespace loopcore {

/// A callback's name. It must be a literal, so that keeping it costs nothing.
struct Label {
  consteval Label(const char* literal) : text(literal) {}
  const char* text;
};

/// What a report calls a callback: where it was handed over, and its label if it has one.
struct Origin {
  std::source_location where;
  const char* label = nullptr;
};

/// A move-only function that knows its origin. Pass a lambda, or {"a label", lambda}.
template <class... Arguments>
class Callback {
 public:
  Callback() = default;

  template <std::invocable<Arguments...> Function>
  requires(!std::same_as<Function, Callback>)
      Callback(Function function, std::source_location where = std::source_location::current())
      : Callback(Origin{where}, std::move(function)) {}

  template <std::invocable<Arguments...> Function>
  Callback(Label label, Function function, std::source_location where = std::source_location::current())
      : Callback(Origin{where, label.text}, std::move(function)) {}

  template <std::invocable<Arguments...> Function>
  Callback(const Origin& origin, Function function) : origin_(origin) {
    if constexpr (sizeof(Function) <= sizeof storage_ && alignof(Function) <= alignof(void*) &&
                  std::is_nothrow_move_constructible_v<Function>) {
      hold(std::move(function));
    } else {
      hold(OnHeap<Function>{new Function(std::move(function))});
    }
  }

  Callback(Callback&& other) noexcept { take(other); }
  Callback& operator=(Callback&& other) noexcept {
    // The old function goes last, since its captures may own `other`, or look at this.
    const Callback old(std::move(*this));
    take(other);
    return *this;
  }
  ~Callback() { reset(); }

  void reset() {
    if (const Operations* operations = std::exchange(operations_, nullptr)) operations->destroy(storage_);
  }

  explicit operator bool() const { return operations_ != nullptr; }
  void operator()(Arguments... arguments) { operations_->call(storage_, std::forward<Arguments>(arguments)...); }
  [[nodiscard]] const Origin& origin() const { return origin_; }

 private:
  struct Operations {
    void (*call)(void* self, Arguments... arguments);
    void (*relocate)(void* from, void* to);
    void (*destroy)(void* self);
  };

  template <class Function>
  struct OnHeap {
    explicit OnHeap(Function* owned) : function(owned) {}
    OnHeap(OnHeap&& other) noexcept : function(std::exchange(other.function, nullptr)) {}
    ~OnHeap() { delete function; }
    void operator()(Arguments... arguments) { (void)(*function)(std::forward<Arguments>(arguments)...); }
    Function* function;
  };

  template <class Function>
  void hold(Function function) {
    static constexpr Operations kOperations{
        [](void* self, Arguments... arguments) {
          (void)(*static_cast<Function*>(self))(std::forward<Arguments>(arguments)...);
        },
        [](void* from, void* to) {
          new (to) Function(std::move(*static_cast<Function*>(from)));
          static_cast<Function*>(from)->~Function();
        },
        [](void* self) { static_cast<Function*>(self)->~Function(); }};
    new (storage_) Function(std::move(function));
    operations_ = &kOperations;
  }

  void take(Callback& other) {
    operations_ = std::exchange(other.operations_, nullptr);
    origin_ = other.origin_;
    if (operations_ != nullptr) operations_->relocate(other.storage_, storage_);
  }

  const Operations* operations_ = nullptr;
  Origin origin_;
  alignas(void*) std::byte storage_[4 * sizeof(void*)];
};

}  // namespace loopcore
