#pragma once

#include "loopcore/heap/promise_chains.h"
#include "loopcore/heap/served_request.h"
#include "loopcore/heap/stack_walk.h"

namespace loopcore::node {

/// What a search goes by. It is made and destroyed on the loop's thread.
struct RequestKnowledge {
  std::optional<PromiseChains> promises;
  HttpRequests requests{};
  ValuePath resolver_of_job{".resolve"};
  ValuePath tasks_of_render{".pingedTasks"}, error_handler_of_render{".onError"}, response_of_render{".res"};
  mutable KnownKeys keys{};
};

/// Finds the request that one sample's code is working for, and the async functions that await that code. Nothing is
/// recorded for this between samples. It runs while the thread stands still, and is safe in a signal handler.
///
/// A request is *named* by being an argument of a function that is running or that awaits it, or of one that has given
/// `then` a callback on the way there. That alone could be wrong, because one request may run the work of another, as
/// when it frees a pooled connection. So what the inner functions have captured is searched too, and any second request
/// means that there is none. So does a request that has been answered, whose code may live on as a timer or a queue.
class RequestSearch {
 public:
  RequestSearch(const HeapReader& heap, const RequestKnowledge& known, bool is_in_scavenge)
      : heap_(heap, known.keys, is_in_scavenge), reader_(heap), known_(known) {}

  /// Adds the awaiting functions to the stack.
  void run(WalkedStack& stack, ServedRequest& found);

 private:
  static constexpr int kMostSteps = 128;

  /// What a request that is met there does.
  enum class Role { kNames, kContradicts, kNothing };

  template <std::size_t Size>
  struct Values {
    std::array<Tagged, Size> all;
    std::size_t count = 0;

    [[nodiscard]] std::span<const Tagged> view() const { return {all.data(), count}; }
    /// False if it was there already. One that does not fit is forgotten.
    bool add(Tagged value) {
      if (std::ranges::find(view(), value) != view().end()) return false;
      if (count < Size) all[count++] = value;
      return true;
    }
  };

  // Each of these says whether it has met a request.
  bool look_at(Tagged value, Tagged following, Role role, int depth = 0);
  bool look_at_call(Tagged context, Tagged receiver, std::uintptr_t first_argument, std::size_t count, Role role);
  bool look_at_scopes(Tagged context, Role role);
  bool look_at_render(Tagged render, Role role);

  /// True if Node is handing the request over.
  bool search_frames(const WalkedStack& stack);
  void follow(Tagged link, Role role, WalkedStack* callers);
  /// Returns the next link. `is_pending` unless it is the one that is running.
  Tagged pass(const PromiseChains::Reaction& reaction, Role& role, bool is_pending = true);
  [[nodiscard]] bool goes_on_with_result(Tagged handler);
  void add_lead(Tagged lead);
  void search_leads();
  void search_spilled(const WalkedStack& stack, ServedRequest& found);

  HeapView heap_;
  const HeapReader& reader_;
  const RequestKnowledge& known_;
  HttpRequest named_;
  bool is_contradicted_ = false;
  int steps_left_ = kMostSteps;
  Values<8> holders_;    ///< The named request, and the objects that lead to it.
  Values<64> contexts_;  ///< Those that have been searched.
  /// Functions, their contexts and promises that the inner functions have, which may lead to another request.
  Values<128> leads_;
  bool takes_leads_ = true;
  std::size_t inner_frames_ = 0;  ///< Up to the first that has the request.
};

}  // namespace loopcore::node
