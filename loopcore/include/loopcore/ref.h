#pragma once

// Shared ownership within one thread. The locked instructions of std::shared_ptr would be a third of a timer's cost.

#include <concepts>
#include <cstddef>
#include <utility>

namespace loopcore::detail {

/// It is made with make_ref(), and destroyed with its last Ref.
class Counted {
 public:
  Counted() = default;
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;

 protected:
  virtual ~Counted() = default;

 private:
  template <class>
  friend class Ref;

  std::size_t refs_ = 0;
};

template <class Object>
class Ref {
 public:
  Ref() = default;
  /// Other Refs may own it already.
  explicit Ref(Object* object) : object_(object) {
    if (object_ != nullptr) ++object_->refs_;
  }
  Ref(const Ref& other) : Ref(other.object_) {}
  Ref(Ref&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  template <std::derived_from<Object> Derived>
  Ref(const Ref<Derived>& other) : Ref(other.get()) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (Counted* counted = object_; counted != nullptr && --counted->refs_ == 0) delete counted;
  }

  void reset() { *this = {}; }

  explicit operator bool() const { return object_ != nullptr; }
  [[nodiscard]] Object* get() const { return object_; }
  Object* operator->() const { return object_; }
  Object& operator*() const { return *object_; }

 private:
  Object* object_ = nullptr;
};

template <class Object, class... Arguments>
Ref<Object> make_ref(Arguments&&... arguments) {
  return Ref<Object>(new Object(std::forward<Arguments>(arguments)...));
}

}  // namespace loopcore::detail
