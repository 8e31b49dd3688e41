#pragma once

#include <atomic>
#include <memory>

#include "loopcore/heap/heap_view.h"

namespace loopcore::node {

/// Knows how V8 links the running microtask to what waits for it. A link is a pending promise, a reaction to one, or an
/// async function that is suspended.
class PromiseChains {
 public:
  struct Reaction {
    std::array<Tagged, 2> handlers;
    Tagged result;  ///< What they settle.
    Tagged next;    ///< Another reaction to the same promise.
  };
  struct AsyncCall {
    Tagged function;
    Tagged receiver;
    Tagged saved;  ///< An array whose first values are its arguments.
    std::size_t arguments;
    std::int64_t bytecode_offset;  ///< Of the `await` at which it is suspended. Zero if it is running.
    Tagged result;
  };

  /// `waiter` is an async function whose one argument is `promise`, which it awaits, and `result` is what it returned.
  /// Empty if anything is not as expected.
  static std::optional<PromiseChains> calibrate(const HeapReader& heap, Tagged promise, Tagged waiter, Tagged result);
  /// With no trial to go by: from the reaction that is running, and the address at which the isolate keeps that.
  static std::optional<PromiseChains> of_running(std::uintptr_t field_address);

  /// The microtask queue, which is a ring.
  struct Queue {
    std::uintptr_t table_of_methods, size, capacity, start, ring;
  };
  std::uintptr_t queue = 0;
  /// An address in the isolate. A probe knows it once the first microtask has run.
  std::shared_ptr<std::atomic<std::uintptr_t>> running_field = std::make_shared<std::atomic<std::uintptr_t>>();

  // These are safe in a signal handler.
  /// Empty outside a microtask. For one that is no reaction, it has only a result.
  std::optional<Reaction> running(HeapView& heap) const;
  std::optional<Reaction> reaction(HeapView& heap, Tagged value) const;
  std::optional<Reaction> first_reaction(HeapView& heap, Tagged promise) const;
  /// A promise that was resolved with this one starts to react to it only in a microtask of its own. This finds that.
  Tagged queued_follower(HeapView& heap, Tagged promise) const;
  std::optional<AsyncCall> async_call(HeapView& heap, Tagged value) const;
  /// The promise or async call that a function of V8's own settles or resumes, such as `resolve`.
  Tagged target_of(HeapView& heap, Tagged function) const;

 private:
  Tagged first_link(HeapView& heap, Tagged object, std::size_t from, std::size_t until) const;

  std::size_t reaction_to_handler_ = 0;  ///< The index of a word.
  int async_call_type_ = 0;
};

}  // namespace loopcore::node
