#include "loopcore/node/promise_chains.h"

#include <vector>

namespace loopcore::node {

std::optional<PromiseChains> PromiseChains::calibrate(v8::Isolate* isolate, const HeapReader& heap, Tagged promise,
                                                      Tagged waiter, Tagged result, Tagged undefined) {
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
    if (&v8::microtask_queue != nullptr) chains.queue_ = v8::microtask_queue(v8::current_context(isolate));
    chains.find_running_field(isolate, undefined);
    return chains;
  }
  return std::nullopt;
}

/// Of the isolate's words that are undefined now, it is the one that holds a microtask of the probe's while that runs.
void PromiseChains::find_running_field(v8::Isolate* isolate, Tagged undefined) {
  struct Search {
    std::shared_ptr<std::atomic<std::uintptr_t>> found;
    std::vector<std::uintptr_t> candidates{};
  };
  auto search = std::make_unique<Search>(Search{running_field_});
  const auto start = reinterpret_cast<std::uintptr_t>(isolate);
  std::vector<Tagged> words(4096);
  read_own_memory(start, words.data(), words.size() * kWord);
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (words[i] == undefined) search->candidates.push_back(start + i * kWord);
  }
  const auto look = [](void* given) {
    const std::unique_ptr<Search> owned(static_cast<Search*>(given));
    for (const std::uintptr_t address : owned->candidates) {
      if (*owned->found == 0 && type_in(map_of(read_own<Tagged>(address))) == v8::kCallbackTaskType)
        *owned->found = address;
    }
  };
  v8::enqueue_microtask(isolate, look, search.release());
}

std::optional<PromiseChains::Reaction> PromiseChains::running(HeapView& heap) const {
  const Tagged task = heap.value_at(*running_field_);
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

/// The queue is a ring, which it describes after its first word.
Tagged PromiseChains::queued_follower(HeapView& heap, Tagged promise) const {
  constexpr std::uintptr_t kMostTasks = 64;
  if (heap.type_of(promise) == v8::capability_type) promise = heap.field(promise, 1);
  const auto word = [&](std::size_t index) { return heap.word_at(queue_ + index * kWord); };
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
