#pragma once

#include <optional>
#include <system_error>
#include <utility>

namespace loopcore {

/// An error of libuv. One that the operating system has too compares equal to its std::errc.
std::error_code uv_error(int negative_status);

/// The outcome of I/O, whose failure is a value and not an exception.
template <class Value = void>
class Result;

template <>
class [[nodiscard]] Result<void> {
 public:
  Result() = default;
  Result(std::error_code error) : error_(error) {}

  explicit operator bool() const { return !error_; }
  [[nodiscard]] std::error_code error() const { return error_; }
  /// Throws std::system_error if it failed.
  void value() const {
    if (error_) throw std::system_error(error_);
  }

 private:
  std::error_code error_;
};

template <class Value>
class [[nodiscard]] Result {
 public:
  Result(Value value) : value_(std::move(value)) {}
  Result(std::error_code error) : status_(error) {}

  explicit operator bool() const { return value_.has_value(); }
  [[nodiscard]] std::error_code error() const { return status_.error(); }

  /// These throw std::system_error if it failed.
  Value& value() & {
    status_.value();
    return *value_;
  }
  Value value() && { return std::move(value()); }
  Value& operator*() { return value(); }
  Value* operator->() { return &value(); }

 private:
  std::optional<Value> value_;
  Result<void> status_;
};

}  // namespace loopcore
