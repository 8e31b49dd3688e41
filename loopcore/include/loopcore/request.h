#pragma once

#include <coroutine>
#include <memory>
#include <string_view>

namespace loopcore {

/// What reports say of the request that some code is working for. Any part may be empty.
struct Request {
  std::string_view method{};
  std::string_view route{};  ///< A template, such as /orders/:id. It becomes a label of metrics, so it must hold no id.
  std::string_view path{};   ///< Its query is left out.
  std::string_view traceparent{};
};

namespace detail {

/// One call of a coroutine. The sampler goes from the running one to the nearest that has a request.
struct Strand {
  const void* request = nullptr;
  Strand* caller = nullptr;  ///< Until it first suspends.
  const Strand* awaiter = nullptr;
};

extern thread_local constinit Strand* running_strand;

std::shared_ptr<const void> copy_of(const Request& request);

}  // namespace detail

/// `co_await serving({"GET", "/orders/:id"})` labels the rest of this coroutine, and all the coroutines that it calls
/// or awaits. It does not suspend. Work that the coroutine starts and does not await has no request once that suspends.
class [[nodiscard]] Serving {
 public:
  explicit Serving(const Request& request) : request_(detail::copy_of(request)) {}

  [[nodiscard]] static bool await_ready() { return false; }
  template <class Coroutine>
  bool await_suspend(std::coroutine_handle<Coroutine> coroutine) {
    coroutine.promise().serve(std::move(request_));
    return false;
  }
  static void await_resume() {}

 private:
  std::shared_ptr<const void> request_;
};

inline Serving serving(const Request& request) { return Serving(request); }

}  // namespace loopcore
