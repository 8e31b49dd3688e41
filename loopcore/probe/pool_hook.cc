#include "loopcore/probe/pool_hook.h"

#include <netinet/in.h>

#include <csetjmp>
#include <cstdlib>

#include "loopcore/probe/import_patch.h"
#include "loopcore/probe/loop_probe.h"
#include "loopcore/probe/per_thread.h"
#include "loopcore/probe/process_lock.h"

namespace loopcore {
namespace {

using libuv_private::Job;
using libuv_private::JobWork;
using libuv_private::Link;

/// What is known of one libuv's pool. All of it is static there, so it is found by trials.
struct Pool {
  enum class Knowledge { kNone, kLearning, kWhole };

  // What the imports led to before.
  void* next_once;
  void* next_unlock;
  std::atomic<pthread_once_t*> once;
  std::atomic<pthread_mutex_t*> mutex;
  std::atomic<Knowledge> knowledge;

  const void* address_in_libuv;
  Libuv libuv;
  std::uint32_t size;
  Link* queue;
  Link* lookups;  ///< These have a queue of their own.
  JobWork* file_work;
  JobWork* custom_work;
  JobWork* random_work;
};

/// A process may hold several copies of libuv.
constinit std::array<Pool, 4> pools{};

struct Trial {
  Job* job;
  JobWork* work = nullptr;
  Link* queue = nullptr;
};

struct Submitter {
  std::jmp_buf* escape;
  Trial* trial;
  const Pool* submits_to;
};

template <class Function>
Function* led_to(void*& slot) {
  return reinterpret_cast<Function*>(__atomic_load_n(&slot, __ATOMIC_ACQUIRE));
}

/// By libuv's own rule.
std::uint32_t chosen_size() {
  const char* chosen = std::getenv("UV_THREADPOOL_SIZE");
  const auto size = chosen != nullptr ? static_cast<unsigned>(std::strtol(chosen, nullptr, 10)) : 4U;
  return std::clamp<std::uint32_t>(size, 1, segment::PoolWatch::kThreads);
}

/// Submits a job of each sort. The hook takes each out again before the mutex is unlocked, so none ever runs.
void learn(Pool& pool) {
  uv_loop_t loop{};
  auto& submitter = of_this_thread<Submitter>();
  const auto trial_of = [&](auto request, auto* submit, auto... arguments) {
    Trial trial{&request.work_req};
    submitter.trial = &trial;
    submit(&loop, &request, arguments...);
    submitter.trial = nullptr;
    return std::pair(trial.work, trial.queue);
  };
  const auto nothing = [](auto... /*arguments*/) {};
  const sockaddr_in address{.sin_family = AF_INET};
  const Libuv& libuv = pool.libuv;
  std::tie(pool.custom_work, pool.queue) = trial_of(uv_work_t{}, libuv.uv_queue_work, uv_work_cb{nothing}, nullptr);
  pool.file_work = trial_of(uv_fs_t{}, libuv.uv_fs_fchmod, -1, 0, uv_fs_cb{nothing}).first;
  pool.random_work = trial_of(uv_random_t{}, libuv.uv_random, nullptr, 0U, 0U, uv_random_cb{nothing}).first;
  pool.lookups = trial_of(uv_getnameinfo_t{}, libuv.uv_getnameinfo, uv_getnameinfo_cb{nothing},
                          reinterpret_cast<const sockaddr*>(&address), 0)
                     .second;
  if (pool.size == 0) pool.size = chosen_size();
  pool.knowledge = Pool::Knowledge::kWhole;
}

[[gnu::noinline]] int enter_pool(Pool& pool, pthread_once_t* once, void (*start)()) {
  auto& submitter = of_this_thread<Submitter>();
  if (submitter.escape != nullptr) {
    // A pool that has started takes no notice of what the program chooses later.
    if (*once != PTHREAD_ONCE_INIT) pool.size = chosen_size();
    pool.once = once;
    std::longjmp(*submitter.escape, 1);
  }
  const int result = led_to<decltype(pthread_once)>(pool.next_once)(once, start);
  if (once != pool.once || submitter.trial != nullptr) return result;
  auto knowledge = pool.knowledge.load();
  if (knowledge == Pool::Knowledge::kNone &&
      pool.knowledge.compare_exchange_strong(knowledge, Pool::Knowledge::kLearning))
    learn(pool);
  if (pool.knowledge == Pool::Knowledge::kWhole) submitter.submits_to = &pool;
  return result;
}

/// The last in that queue, if it is of a loop that this thread runs and is not followed yet.
std::optional<NewJob> newest_job(const Pool& pool, Link* queue) {
  if (queue == nullptr || queue->alone()) return std::nullopt;
  // The queue also holds libuv's own messages, which are mere links. So nothing is believed without one of these.
  Job& job = libuv_private::job_at(*queue->previous);
  JobWork* const work = libuv_private::work(job);
  const auto sort = queue == pool.lookups      ? JobTracker::is_followed(job) ? UV_UNKNOWN_REQ : UV_GETADDRINFO
                    : work == pool.file_work   ? UV_FS
                    : work == pool.custom_work ? UV_WORK
                    : work == pool.random_work ? UV_RANDOM
                                               : UV_UNKNOWN_REQ;
  LoopProbe* probe = sort != UV_UNKNOWN_REQ ? LoopProbe::of(libuv_private::loop_of(job)) : nullptr;
  if (probe == nullptr || probe->jobs_of_this_thread() == nullptr) return std::nullopt;
  return NewJob{*probe->jobs_of_this_thread(), job, sort, pool.size};
}

[[gnu::noinline]] int leave_pool(Pool& pool, pthread_mutex_t* mutex) {
  const auto unlock = led_to<decltype(pthread_mutex_unlock)>(pool.next_unlock);
  auto& self = of_this_thread<Submitter>();
  if (Trial* trial = self.trial; trial != nullptr && trial->queue == nullptr) {
    Link& place = libuv_private::link_of(*trial->job);
    if (place.next == nullptr) return unlock(mutex);
    *trial = {trial->job, libuv_private::work(*trial->job), place.next};
    place.unlink();
    pool.mutex = mutex;
  }
  if (self.submits_to != &pool || mutex != pool.mutex) return unlock(mutex);
  self.submits_to = nullptr;

  std::array jobs{newest_job(pool, pool.queue), newest_job(pool, pool.lookups)};
  for (std::optional<NewJob>& job : jobs) {
    // If both queues have one, one of them is from before the loop was watched. Which that is cannot be told.
    if (job) job->tracker.follow(*job, !(jobs[0] && jobs[1]));
  }
  const int result = unlock(mutex);
  for (const std::optional<NewJob>& job : jobs) {
    if (job) job->tracker.describe(*job);
  }
  return result;
}

// Every other use of the two functions passes through these as well, so they do nothing else.

template <std::size_t Index>
int hooked_once(pthread_once_t* once, void (*start)()) {
  Pool& pool = pools[Index];
  const pthread_once_t* known = pool.once.load(std::memory_order_relaxed);
  if (once == known || known == nullptr) return enter_pool(pool, once, start);
  return led_to<decltype(pthread_once)>(pool.next_once)(once, start);
}

template <std::size_t Index>
int hooked_unlock(pthread_mutex_t* mutex) {
  Pool& pool = pools[Index];
  if (mutex == pool.mutex.load(std::memory_order_relaxed) ||
      pool.knowledge.load(std::memory_order_relaxed) == Pool::Knowledge::kLearning)
    return leave_pool(pool, mutex);
  return led_to<decltype(pthread_mutex_unlock)>(pool.next_unlock)(mutex);
}

/// Begins a submission, and abandons it at the first thing that it does.
void find_once(const Pool& pool) {
  uv_loop_t loop{};
  uv_work_t request{};
  std::jmp_buf escape;
  of_this_thread<Submitter>().escape = &escape;
  if (setjmp(escape) == 0)
    pool.libuv.uv_queue_work(
        &loop, &request, [](uv_work_t* /*request*/) {}, nullptr);
  of_this_thread<Submitter>().escape = nullptr;
}

template <std::size_t Index>
bool hook(const Libuv& libuv, const void* address_in_libuv, const std::array<void*, 2>& plain) {
  Pool& pool = pools[Index];
  if (pool.address_in_libuv == address_in_libuv) return pool.once != nullptr;
  if (pool.address_in_libuv != nullptr) {
    if constexpr (Index + 1 < pools.size()) return hook<Index + 1>(libuv, address_in_libuv, plain);
    return false;
  }
  pool.address_in_libuv = address_in_libuv;
  pool.libuv = libuv;
  pool.next_once = plain[0];
  pool.next_unlock = plain[1];
  if (pool.next_once == nullptr || pool.next_unlock == nullptr ||
      !patch_import(address_in_libuv, "pthread_mutex_unlock", reinterpret_cast<void*>(&hooked_unlock<Index>),
                    &pool.next_unlock) ||
      !patch_import(address_in_libuv, "pthread_once", reinterpret_cast<void*>(&hooked_once<Index>), &pool.next_once))
    return false;
  find_once(pool);
  return true;
}

}  // namespace

bool hook_pool(const Libuv& libuv, const void* address_in_libuv) {
  // Before the lock, since this may wait for a dlopen whose constructor attaches a loop.
  const std::array plain{target_of_import(address_in_libuv, "pthread_once"),
                         target_of_import(address_in_libuv, "pthread_mutex_unlock")};
  static constinit ProcessLock hooking;
  const std::lock_guard lock(hooking);
  return hook<0>(libuv, address_in_libuv, plain);
}

}  // namespace loopcore
