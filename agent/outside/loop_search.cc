#include "agent/outside/loop_search.h"

#include <list>
#include <thread>

#include "agent/outside/isolate.h"
#include "agent/outside/libuv_loop.h"

namespace loopscope {
namespace {

using loopcore::Extent;
using loopcore::Mapping;
using loopcore::now;
using Words = std::set<std::uintptr_t>;

constexpr std::size_t kMostWords = 1U << 20U;
constexpr Nanos kPatience = 500ms;

struct SeenThread {
  pid_t id;
  Extent stack{};
  Words words{};  ///< Of its stack and registers, those that point anywhere.
  std::optional<loopcore::Sleep> sleep{};
  std::uintptr_t isolate = 0;
};

void add_pointers(const Modules& modules, std::span<const std::uint64_t> words, Words& into) {
  for (const std::uint64_t word : words) {
    if (modules.mapping_at(word) != nullptr) into.insert(word);
  }
}

void add_pointers_in(const Modules& modules, Extent extent, Words& into) {
  const std::size_t count = std::min((extent.end - extent.start) / sizeof extent.start, kMostWords);
  add_pointers(modules, loopcore::read_words(extent.start, count), into);
}

/// The kernel grows the main thread's stack as it is needed.
Extent whole_stack(const Mapping& mapping) {
  constexpr std::uintptr_t kMostGrowth = 1U << 30U;
  return {mapping.start - (mapping.path == "[stack]" ? kMostGrowth : 0), mapping.end};
}

/// The outer part of a stack stays as it is, so only the stack pointer needs the thread to stand still.
bool see(OutsideThread& thread, const Modules& modules, Instant deadline, SeenThread& seen) {
  loopcore::platform::Registers registers{};
  const bool is_sound = thread.hold([&](const auto& held) { registers = held.registers; }, deadline);
  const std::uintptr_t top = registers[loopcore::platform::kStackPointer];
  const Mapping* stack = is_sound || thread.sleep() ? modules.mapping_at(top) : nullptr;
  if (stack == nullptr) return false;
  seen = {thread.id(), whole_stack(*stack), {}, thread.sleep()};
  add_pointers(modules, registers, seen.words);
  add_pointers_in(modules, {top, stack->end}, seen.words);
  return true;
}

std::vector<SeenThread> see_threads(const OutsideProcess& process, const ProcessFiles& files, const Modules& modules,
                                    std::vector<pid_t>& refused) {
  std::list<OutsideThread> unseen;
  for (const pid_t id : process.threads()) unseen.emplace_back(process, files, id);
  std::vector<SeenThread> threads;
  const Instant deadline = now() + kPatience;
  // On a busy machine the rounds are what counts, since this process may have had few.
  for (int round = 0; !unseen.empty() && (round < 20 || now() < deadline); ++round) {
    if (round > 0) std::this_thread::sleep_for(1ms);
    release_late_threads();
    unseen.remove_if([&](OutsideThread& thread) {
      if (!thread.look(now())) return true;
      if (SeenThread seen{}; see(thread, modules, now() + kPatience, seen)) return threads.push_back(seen), true;
      if (thread.was_refused()) refused.push_back(thread.id());
      return thread.was_refused();
    });
  }
  std::ranges::sort(threads, {}, [&](const SeenThread& it) { return std::pair(it.id != process.pid(), it.id); });
  return threads;
}

/// A thread may have its loop in a register alone. The default loop is among libuv's own variables, which follow the
/// data of its file.
Words variables(const Modules& modules) {
  Words words;
  bool follows_file = false;
  for (const Mapping& mapping : modules.mappings()) {
    if (mapping.is_writable && (mapping.inode != 0 || follows_file)) add_pointers_in(modules, mapping, words);
    follows_file = mapping.inode != 0;
  }
  return words;
}

struct Claim {
  const SeenThread* thread;
  std::uintptr_t loop;
  /// The weightiest sign first.
  std::array<bool, 5> signs;
};

}  // namespace

FoundLoops find_loops(const OutsideProcess& process, const ProcessFiles& files, const Modules& modules, bool is_node) {
  FoundLoops found;
  std::vector<SeenThread> threads = see_threads(process, files, modules, found.refused);
  for (SeenThread& thread : threads) {
    const auto is_its = [&](std::uintptr_t word) { return is_node && Isolate::is_at(word, thread.stack); };
    if (const auto isolate = std::ranges::find_if(thread.words, is_its); isolate != thread.words.end())
      thread.isolate = *isolate;
  }
  if (is_node) std::erase_if(threads, [](const SeenThread& it) { return it.isolate == 0; });

  Words addresses = variables(modules);
  for (const SeenThread& thread : threads) addresses.insert(thread.words.begin(), thread.words.end());
  const Extent run = modules.symbol("uv_run");
  const auto is_in_run = [&](const SeenThread& thread) {
    return thread.words.upper_bound(run.start) != thread.words.upper_bound(run.end);
  };
  // pthread_join waits on a word that holds the other thread's id.
  const auto is_joining = [&](const SeenThread& thread) {
    return thread.sleep && thread.sleep->system_call == SYS_futex &&
           std::ranges::count(threads, loopcore::read_at<pid_t>(thread.sleep->first_argument), &SeenThread::id) > 0;
  };

  std::vector<Claim> claims;
  for (const std::uintptr_t address : addresses) {
    const auto loop = LibuvLoop::may_be_at(address) ? LibuvLoop::at(address, now()) : std::nullopt;
    if (!loop || (is_node && !loop->idle) ||
        !process.link("fd/" + std::to_string(loop->epoll)).ends_with("[eventpoll]"))
      continue;
    for (const SeenThread& thread : threads) {
      const bool knows_it = thread.words.contains(address);
      if (!knows_it && !is_in_run(thread) && !loop->is_waited_for(thread.sleep) && &thread != threads.data()) continue;
      claims.push_back({&thread,
                        address,
                        {loop->is_waited_for(thread.sleep), is_node ? thread.stack.holds(address) : is_in_run(thread),
                         !is_joining(thread), knows_it, thread.stack.holds(address)}});
    }
  }
  std::ranges::stable_sort(claims, std::greater{}, &Claim::signs);
  for (const auto& [thread, loop, signs] : claims) {
    const auto is_taken = [id = thread->id, address = loop](const FoundLoop& it) {
      return it.thread == id || it.loop == address;
    };
    if (std::ranges::any_of(found.loops, is_taken)) continue;
    const bool is_running = is_node || signs[0] || is_in_run(*thread) || run.start == 0;
    found.loops.push_back({thread->id, thread->stack, loop, thread->isolate, is_running});
  }
  std::ranges::sort(found.loops, {},
                    [&](const FoundLoop& it) { return std::pair(it.thread != process.pid(), it.thread); });
  return found;
}

}  // namespace loopscope
