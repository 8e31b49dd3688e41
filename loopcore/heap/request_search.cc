#include "loopcore/heap/request_search.h"

#include "loopcore/heap/script_text.h"

namespace loopcore::node {
namespace {

constexpr std::size_t kMostArguments = 6;
constexpr int kMostScopes = 6;
constexpr std::size_t kSmallScope = 8;
constexpr int kMostWaiters = 4;
/// Node hands a request to the program, or the end of its body, within this many frames of the outermost.
constexpr std::size_t kFramesOfHandover = 2;

}  // namespace

void RequestSearch::run(WalkedStack& stack, ServedRequest& found) {
  const auto microtask = known_.promises ? known_.promises->running(heap_) : std::nullopt;
  const bool is_handed_over = search_frames(stack) && !microtask;
  if (microtask) {
    Role role = Role::kNames;
    const Tagged link = pass(*microtask, role, false);
    follow(link, role, &stack);
  }
  if (named_.identity == 0) return;
  search_leads();
  if (is_contradicted_ || (!is_handed_over && known_.requests.is_answered(heap_, named_, holders_.view()))) return;
  known_.requests.describe(heap_, named_, holders_.view(), found);
  search_spilled(stack, found);
  if (heap_.is_spent()) found.url.cut(0);
}

/// A function that was inlined has no frame to say what it has captured, but V8 keeps it among the slots of the frame
/// that it is in. Those also hold what earlier calls have left, so only its being in the stack makes one count.
void RequestSearch::search_spilled(const WalkedStack& stack, ServedRequest& found) {
  constexpr std::size_t kMostSlots = 48;
  for (std::size_t index = 0; index < std::min(inner_frames_, stack.depth); ++index) {
    const std::uintptr_t pointer = stack.pointers[index];
    const std::uintptr_t bottom = index > 0 ? stack.pointers[index - 1] + 2 * kWord : stack.top;
    for (std::uintptr_t slot = pointer - 4 * kWord;
         stack.is_compiled[index] && slot >= bottom && pointer - slot < kMostSlots * kWord; slot -= kWord) {
      const Tagged function = heap_.value_at(slot);
      if (heap_.context_of(function) == 0) continue;
      leads_.count = 0;
      add_lead(function);
      search_leads();
      if (!std::exchange(is_contradicted_, false)) continue;
      if (found.suspect_count == found.suspects.size()) return found.url.cut(0);
      found.suspects[found.suspect_count++] = heap_.shared_of(function);
      contexts_.count = 0;
    }
  }
}

bool RequestSearch::search_frames(const WalkedStack& stack) {
  bool is_handed_over = false;
  Tagged callee = 0;
  for (std::size_t index = 0; index < stack.depth; ++index) {
    // Below a frame's pointer are its context, its function and its count of arguments. Above, the receiver and those.
    const std::uintptr_t pointer = stack.pointers[index];
    const Tagged function = heap_.word_at(pointer - 2 * kWord);
    // Of a recursion, the innermost call will do.
    if (std::exchange(callee, function) == function) continue;
    if (takes_leads_) inner_frames_ = index + 1;
    const std::size_t with_receiver = std::max<Tagged>(heap_.word_at(pointer - 3 * kWord), 1);
    const bool has_met = look_at_call(heap_.value_at(pointer - kWord), heap_.value_at(pointer + 2 * kWord),
                                      pointer + 3 * kWord, with_receiver - 1, Role::kNames);
    is_handed_over |= has_met && index + kFramesOfHandover >= stack.depth;
  }
  return is_handed_over;
}

bool RequestSearch::look_at_call(Tagged context, Tagged receiver, std::uintptr_t first_argument, std::size_t count,
                                 Role role) {
  const std::size_t leads_before = leads_.count;
  if (takes_leads_) add_lead(context);
  bool has_met = look_at(receiver, 0, role);
  const auto argument = [&](std::size_t index) {
    return index < count ? heap_.value_at(first_argument + index * kWord) : 0;
  };
  for (std::size_t index = 0; index < std::min(count, kMostArguments); ++index)
    has_met |= look_at(argument(index), argument(index + 1), role);
  if (has_met && role == Role::kNames) {
    leads_.count = leads_before;
    takes_leads_ = false;
  }
  return has_met;
}

/// Only a parameter can name a request, since any other variable may hold each in turn. But the variables of a small
/// function can contradict it.
bool RequestSearch::look_at_scopes(Tagged context, Role role) {
  bool has_met = false;
  auto scope = heap_.scope(context);
  for (int depth = 0; scope && depth < kMostScopes && !has_met; ++depth, scope = heap_.outer(*scope)) {
    if (!contexts_.add(scope->context) && role == Role::kContradicts) break;
    const bool is_small = scope->count <= kSmallScope && !heap_.is_outermost(*scope);
    for (std::size_t index = 0; index < scope->count; ++index) {
      const bool is_parameter = heap_.is_parameter(*scope, index);
      const Tagged value = is_parameter || is_small ? heap_.variable(*scope, index) : 0;
      // A minifier turns the parameter that holds a render into a variable.
      if (is_parameter || role == Role::kContradicts || known_.tasks_of_render.from(value, heap_) != 0)
        has_met |= look_at(value, heap_.variable(*scope, index + 1), role);
    }
  }
  return has_met;
}

// NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it
bool RequestSearch::look_at(Tagged value, Tagged following, Role role, int depth) {
  if (!is_object(value) || is_contradicted_) return false;
  if (std::ranges::count(holders_.view(), value) > 0) return true;
  const bool takes_lead = takes_leads_ && depth == 0;
  if (heap_.type_of(value) != v8::object_type) {
    if (takes_lead && heap_.context_of(value) != 0) add_lead(value);
    return false;
  }

  const HttpRequest request = known_.requests.as_request(heap_, value, following);
  bool has_met = request.identity != 0;
  if (has_met && named_.identity == 0 && role == Role::kNames) named_ = request;
  is_contradicted_ |= has_met && request.identity != named_.identity;
  for (const ValuePath& path : known_.requests.inwards()) {
    if (request.identity == 0 && depth < 3) has_met |= look_at(path.from(value, heap_), 0, role, depth + 1);
  }
  if (has_met && !is_contradicted_) holders_.add(value);
  if (!has_met && depth == 0 && known_.tasks_of_render.from(value, heap_) != 0) return look_at_render(value, role);
  if (const Tagged resolver = takes_lead && !has_met ? known_.resolver_of_job.from(value, heap_) : 0)
    add_lead(resolver);
  return has_met;
}

/// React renders a page in tasks of its own, which nothing awaits. But each render is one request's, and is given a
/// handler of errors that was made for that request.
// NOLINTNEXTLINE(misc-no-recursion): look_at() calls it only at depth 0
bool RequestSearch::look_at_render(Tagged render, Role role) {
  Values<12> functions;
  functions.add(known_.error_handler_of_render.from(render, heap_));
  for (std::size_t next = 0; next < functions.count; ++next) {
    auto scope = heap_.scope(heap_.context_of(functions.all[next]));
    for (int depth = 0; scope && depth < kMostScopes && !heap_.is_outermost(*scope);
         ++depth, scope = heap_.outer(*scope)) {
      for (std::size_t index = 0; index < scope->count; ++index) {
        const Tagged value = heap_.is_parameter(*scope, index) ? heap_.variable(*scope, index) : 0;
        if (heap_.context_of(value) != 0) functions.add(value);
        if (look_at(value, 0, role, 1) || look_at(known_.response_of_render.from(value, heap_), 0, role, 1))
          return true;
      }
    }
  }
  return false;
}

// NOLINTNEXTLINE(misc-no-recursion): steps_left_ bounds it
void RequestSearch::follow(Tagged link, Role role, WalkedStack* callers) {
  const PromiseChains& promises = known_.promises.value();
  while (is_object(link) && (role != Role::kNothing || callers != nullptr)) {
    if (--steps_left_ < 0) return void(is_contradicted_ |= role == Role::kContradicts);
    if (const auto call = promises.async_call(heap_, link)) {
      if (callers != nullptr && call->bytecode_offset > 0)
        callers->add_awaiting(heap_.shared_of(call->function), call->bytecode_offset);
      if (role != Role::kNothing && look_at_call(heap_.context_of(call->function), call->receiver,
                                                 call->saved - 1 + kFirstElement * kWord, call->arguments, role))
        role = Role::kNothing;
      link = call->result;
      continue;
    }
    auto reaction = promises.first_reaction(heap_, link);
    if (!reaction || !is_object(reaction->next)) {
      link = reaction ? pass(*reaction, role) : promises.queued_follower(heap_, link);
      continue;
    }
    // All who wait must agree, and there is no one caller.
    for (int waiter = 0; reaction && role != Role::kNothing && !is_contradicted_; ++waiter) {
      Role of_branch = role;
      const Tagged branch = pass(*reaction, of_branch);
      follow(branch, of_branch, nullptr);
      reaction = promises.reaction(heap_, reaction->next);
      is_contradicted_ |= steps_left_ < 0 || (reaction && waiter + 1 == kMostWaiters);
    }
    return;
  }
}

Tagged RequestSearch::pass(const PromiseChains::Reaction& reaction, Role& role, bool is_pending) {
  for (const Tagged handler : reaction.handlers) {
    if (const Tagged target = known_.promises.value().target_of(heap_, handler)) return target;
    if (role != Role::kNothing && look_at_scopes(heap_.context_of(handler), role)) role = Role::kNothing;
  }
  return !is_pending || role != Role::kNames || goes_on_with_result(reaction.handlers[0]) ? reaction.result : 0;
}

/// Promises also serve as a queue, `last = last.then(job)`, where whoever waits for a later job is only held up. Unlike
/// a step of one piece of work, such a job takes no result, and is not written as part of a chain.
bool RequestSearch::goes_on_with_result(Tagged handler) {
  const Tagged shared = heap_.context_of(handler) != 0 ? heap_.shared_of(handler) : 0;
  if (!reader_.is_shared(shared) || reader_.length_of(shared) > 0) return true;
  const Tagged script = reader_.script_of(shared);
  return script == 0 || Script(script).is_in_chain_at(reader_.start_of(shared));
}

void RequestSearch::add_lead(Tagged lead) { is_contradicted_ |= leads_.add(lead) && leads_.count == leads_.all.size(); }

/// A job that runs for another request has that request's callback, or the `resolve` of a promise that it awaits.
void RequestSearch::search_leads() {
  takes_leads_ = true;
  steps_left_ = kMostSteps;
  for (std::size_t index = 0; index < leads_.count && !is_contradicted_; ++index) {
    const Tagged lead = leads_.all[index];
    if (const Tagged target = known_.promises ? known_.promises->target_of(heap_, lead) : 0) {
      follow(target, Role::kContradicts, nullptr);
    } else {
      const Tagged context = heap_.context_of(lead);
      look_at_scopes(context != 0 ? context : lead, Role::kContradicts);
    }
  }
}

}  // namespace loopcore::node
