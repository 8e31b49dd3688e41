#include "loopcore/heap/promise_chains.h"

#include <bit>

namespace loopcore::node {

std::optional<PromiseChains> PromiseChains::calibrate(const HeapReader& heap, Tagged promise, Tagged waiter,
                                                      Tagged result) {
  if (!HeapView::is_possible()) return std::nullopt;
  KnownKeys keys;
  const auto view = std::make_unique<HeapView>(heap, keys, false);
  PromiseChains chains;
  for (const std::size_t index : {3, 4}) {
    chains.reaction_to_handler_ = index;
    const std::optional<Reaction> awaiting = chains.first_reaction(*view, promise);
    const auto scope = view->scope(view->context_of(awaiting.value_or(Reaction{}).handlers[0]));
    if (!scope || awaiting->next != 0) continue;
    chains.async_call_type_ = view->type_of(view->variable(*scope, 0));
    const std::optional<AsyncCall> call = chains.async_call(*view, chains.target_of(*view, awaiting->handlers[0]));
    if (!call || call->function != waiter || call->result != result || call->arguments != 1 ||
        view->field(call->saved, kFirstElement) != promise)
      continue;
    return chains;
  }
  return std::nullopt;
}

/// A reaction has a context just before its handler. That one's map has the native context, which points to the queue.
std::optional<PromiseChains> PromiseChains::of_running(std::uintptr_t field_address) {
  constexpr std::size_t kLargestContext = 512;
  const auto task = read_at<Tagged>(field_address);
  const auto is_context = [task](std::size_t index) {
    const int type = type_in(map_of(field(task, index)));
    return type >= v8::first_context_type && type <= v8::last_context_type;
  };
  const int type = type_in(map_of(task));
  if ((type != v8::kFulfillTaskType && type != v8::kRejectTaskType) || is_context(2) == is_context(3))
    return std::nullopt;
  PromiseChains chains;
  *chains.running_field = field_address;
  chains.reaction_to_handler_ = is_context(2) ? 3 : 4;
  chains.async_call_type_ = v8::async_generator_type - 1;
  const Tagged context = field(map_of(field(task, chains.reaction_to_handler_ - 1)), 4);
  for (std::size_t index = 0; index < kLargestContext && chains.queue == 0; ++index) {
    const std::uintptr_t address = field(context, index);
    const Queue it = address % kWord == 0 ? read_at<Queue>(address) : Queue{};
    if (std::has_single_bit(it.capacity) && it.size <= it.capacity && it.start < it.capacity && it.ring != 0)
      chains.queue = address;
  }
  return chains;
}

std::optional<PromiseChains::Reaction> PromiseChains::running(HeapView& heap) const {
  const Tagged task = heap.value_at(*running_field);
  const int type = heap.type_of(task);
  if (type < 0 || type == v8::kOddballType) return std::nullopt;
  // A reaction becomes a task where it is, and keeps these two places.
  if (type == v8::kFulfillTaskType || type == v8::kRejectTaskType)
    return Reaction{{heap.field(task, reaction_to_handler_)}, heap.field(task, reaction_to_handler_ + 1), 0};
  const bool has_result = type > v8::kCallbackTaskType;
  return Reaction{{}, has_result ? first_link(heap, task, 1, reaction_to_handler_) : 0, 0};
}

std::optional<PromiseChains::Reaction> PromiseChains::reaction(HeapView& heap, Tagged value) const {
  if (heap.type_of(value) != v8::reaction_type) return std::nullopt;
  const std::size_t handler = reaction_to_handler_;
  return Reaction{{heap.field(value, handler), heap.field(value, handler - 1)},
                  heap.field(value, handler + 1),
                  heap.field(value, handler - 2)};
}

/// Once a promise has settled, that word holds its value, which is never a reaction.
std::optional<PromiseChains::Reaction> PromiseChains::first_reaction(HeapView& heap, Tagged promise) const {
  if (heap.type_of(promise) == v8::capability_type) promise = heap.field(promise, 1);
  return heap.type_of(promise) == v8::promise_type ? reaction(heap, heap.field(promise, 3)) : std::nullopt;
}

Tagged PromiseChains::queued_follower(HeapView& heap, Tagged promise) const {
  constexpr std::uintptr_t kMostTasks = 64;
  if (heap.type_of(promise) == v8::capability_type) promise = heap.field(promise, 1);
  const auto word = [&](std::size_t index) { return heap.word_at(queue + index * kWord); };
  const auto [size, capacity, start, ring] = std::array{word(1), word(2), word(3), word(4)};
  for (std::uintptr_t index = 0; index < std::min({size, capacity, kMostTasks}); ++index) {
    const Tagged task = heap.value_at(ring + (start + index) % capacity * kWord);
    if (heap.type_of(task) == v8::kFollowTaskType && heap.field(task, reaction_to_handler_) == promise)
      return heap.field(task, reaction_to_handler_ - 1);
  }
  return 0;
}

std::optional<PromiseChains::AsyncCall> PromiseChains::async_call(HeapView& heap, Tagged value) const {
  const int type = heap.type_of(value);
  if (type != async_call_type_ && type != v8::async_generator_type) return std::nullopt;
  const Tagged function = heap.field(value, 3);
  const Tagged position = heap.field(value, 6);
  const bool is_suspended = is_integer(position) && integer(heap.field(value, 8)) >= 0;
  // A generator has a queue of those who have asked for its next value.
  const Tagged result = type == async_call_type_ ? heap.field(value, 10) : heap.field(heap.field(value, 10), 4);
  return AsyncCall{function,
                   heap.field(value, 5),
                   heap.field(value, 9),
                   heap.parameters_of(function),
                   is_suspended ? integer(position) : 0,
                   result};
}

Tagged PromiseChains::target_of(HeapView& heap, Tagged function) const {
  const auto scope = heap.scope(heap.context_of(function));
  if (!scope || scope->count > 0) return 0;
  const auto length = static_cast<std::size_t>(integer(heap.field(scope->context, 1)));
  return first_link(heap, scope->context, kFirstElement + 2, kFirstElement + std::min<std::size_t>(length, 5));
}

Tagged PromiseChains::first_link(HeapView& heap, Tagged object, std::size_t from, std::size_t until) const {
  for (std::size_t index = from; index < until; ++index) {
    const Tagged value = heap.field(object, index);
    const std::array links{v8::promise_type, v8::capability_type, v8::async_generator_type, async_call_type_};
    if (std::ranges::count(links, heap.type_of(value)) > 0) return value;
  }
  return 0;
}

}  // namespace loopcore::node
