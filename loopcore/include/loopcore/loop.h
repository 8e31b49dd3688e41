#pragma once

#include <chrono>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>

#include "loopcore/callback.h"
#include "loopcore/handles.h"
#include "loopcore/promise.h"

namespace loopcore {

namespace detail {
class Core;
}

/// When queued ticks, and then microtasks, run.
enum class Drain {
  kAfterEachCallback,  ///< As in Node 11 and later.
  kAfterEachPhase,     ///< As in Node 10: after all immediates, and after all due timers of one delay.
};

struct LoopOptions {
  Drain drain = Drain::kAfterEachCallback;
  /// Whether loopscope can watch this loop. If the probe cannot start, the loop says so on stderr and runs without.
  bool probe = true;
  /// The first loop's name the process. The default is the program's name, and OTEL_SERVICE_NAME overrides both.
  std::string service_name{};
  std::string service_version{};
};

/// Cut to whole milliseconds. Anything outside 1 to 2147483647 ms becomes 1 ms.
using Delay = std::chrono::duration<double, std::milli>;

/// An event loop with Node's scheduling rules. A thread has at most one at a time, and only a Poster may be used from
/// other threads. As in Node, SIGPIPE is ignored from the first loop on, unless the program handles it.
class Loop {
 public:
  explicit Loop(const LoopOptions& options = {});
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  /// Calls none of the program's callbacks, and destroys suspended coroutines. Waits for jobs that a thread has begun.
  ~Loop();

  /// Returns when nothing referenced is left, or after stop(). It may then be called again.
  void run();
  /// Ends run() after the current iteration.
  void stop();

  Timer set_timeout(Delay delay, Callback<> callback);
  Timer set_interval(Delay period, Callback<> callback);
  Handle set_immediate(Callback<> callback);
  void next_tick(Callback<> callback);
  void queue_microtask(Callback<> callback);
  Promise<> sleep(Delay delay, std::source_location where = std::source_location::current());

  /// Unreferenced at first, as in Node. Throws std::system_error for a signal that cannot be handled.
  Handle on_signal(int number, Callback<> callback);
  Poster poster();

  /// Called each time that the loop runs out of work. If it schedules more, the loop goes on.
  void on_before_exit(Callback<> callback);
  /// Gets what callbacks throw, and the failures of promises that nobody takes. With no handler, or if it throws too,
  /// the loop stops and run() throws the exception.
  void on_error(Callback<std::exception_ptr> handler);

  /// Runs `work` on libuv's thread pool. The promise has what it returns or throws.
  template <std::invocable Work>
  Promise<std::invoke_result_t<Work>> run_in_pool(Work work,
                                                  std::source_location where = std::source_location::current());

  /// For the library's own files.
  detail::Core& core() { return *core_; }

 private:
  void queue_job(Callback<> on_pool, Callback<> on_loop);

  std::unique_ptr<detail::Core> core_;
};

template <std::invocable Work>
Promise<std::invoke_result_t<Work>> Loop::run_in_pool(Work work, std::source_location where) {
  using Value = std::invoke_result_t<Work>;
  // Used by the pool's thread and then by the loop's, never by both.
  auto outcome = std::make_unique<detail::PromiseState<Value>>();
  outcome->is_taken = true;
  Callback<> on_pool(Origin{where}, [outcome = outcome.get(), work = std::move(work)]() mutable {
    try {
      if constexpr (std::is_void_v<Value>) {
        work();
      } else {
        outcome->value.emplace(work());
      }
    } catch (...) {
      outcome->error = std::current_exception();
    }
  });
  Resolver<Value> resolver;
  Promise<Value> promise = resolver.promise();
  queue_job(std::move(on_pool),
            {Origin{where}, [outcome = std::move(outcome), resolver = std::move(resolver)]() mutable {
               std::move(resolver).settle_with([&] { return outcome->take(); });
             }});
  return promise;
}

}  // namespace loopcore
