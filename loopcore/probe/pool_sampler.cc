#include "loopcore/probe/pool_sampler.h"

#include <netinet/in.h>
#include <sched.h>
#include <unistd.h>

namespace loopcore {
namespace {

using namespace std::chrono_literals;

constexpr Nanos kSampleEvery = 50ms;
/// A rise of this many jobs is sampled at once: the loop may sleep through the backlog that follows.
constexpr std::int64_t kBurst = 4;

constexpr Nanos kNothingYet{-1};
constexpr Nanos kWanted{-2};

}  // namespace

PoolSampler::PoolSampler(const Libuv& libuv, segment::Segment& segment) : libuv_(libuv), owner_(getpid()) {
  for (Canary* canary : {&ordinary_, &lookup_}) {
    libuv_private::make_job_sink(canary->sink);
    canary->segment = &segment;
  }
}

PoolSampler::~PoolSampler() {
  if (getpid() != owner_) return;  // A forked child has none of the pool's threads.
  for (Canary* canary : {&ordinary_, &lookup_}) {
    if (canary->collect()) continue;
    // Either this takes the job out of the queue, or the job is running, and it is empty.
    libuv_.uv_cancel(reinterpret_cast<uv_req_t*>(&canary->ordinary));
    while (!canary->collect()) sched_yield();
  }
}

void PoolSampler::sample(Instant at, std::int64_t unfinished) {
  const bool burst = unfinished >= unfinished_before_ + kBurst;
  if (unfinished == 0 || (!burst && at - last_sample_ < kSampleEvery)) return;
  last_sample_ = at;
  unfinished_before_ = unfinished;
  if (ordinary_.collect()) queue_ordinary(at);
  if (unfinished > 1 && lookup_.collect()) queue_lookup(at);
}

void PoolSampler::queue_ordinary(Instant at) {
  ordinary_.prepare(at);
  libuv_.uv_queue_work(
      &ordinary_.sink, &ordinary_.ordinary, [](uv_work_t* job) { reinterpret_cast<Canary*>(job->loop)->started(); },
      nullptr);
  // Alone in the queue, it may wait for a thread, but no job of the program does.
  if (libuv_private::has_company(ordinary_.ordinary)) {
    ordinary_.behind_a_job();
  } else {
    ordinary_.segment->thread_pool_wait.observe_from_any_thread({});
  }
}

void PoolSampler::queue_lookup(Instant at) {
  lookup_.prepare(at);
  sockaddr_in address{};
  address.sin_family = AF_INET;
  // Numeric, so it asks no resolver even if it runs before its work is replaced.
  libuv_.uv_getnameinfo(
      &lookup_.sink, &lookup_.lookup, [](uv_getnameinfo_t*, int, const char*, const char*) {},
      reinterpret_cast<const sockaddr*>(&address), NI_NUMERICHOST | NI_NUMERICSERV);
  void (*unwanted)(libuv_private::Job*) = nullptr;
  libuv_private::replace_work(
      lookup_.lookup,
      [](libuv_private::Job* job) { reinterpret_cast<Canary&>(libuv_private::loop_of(*job)).started(); }, unwanted);
  if (libuv_private::has_company(lookup_.lookup)) lookup_.behind_a_job();
}

/// True if the canary is free to be queued.
bool PoolSampler::Canary::collect() {
  if (in_pool && libuv_private::finished_jobs(sink) > 0) {
    libuv_private::empty_job_sink(sink);
    in_pool = false;
  }
  return !in_pool;
}

void PoolSampler::Canary::prepare(Instant at) {
  queued_at = at;
  wait = kNothingYet;
  in_pool = true;
}

void PoolSampler::Canary::started() {
  const Nanos waited = now() - queued_at;
  if (wait.exchange(waited) == kWanted) record(waited);
}

void PoolSampler::Canary::record(Nanos waited) {
  segment->thread_pool_wait.observe_from_any_thread(waited);
  segment->pool.waited(waited);
  Instant own = queued_at;
  segment->pool.waiting_since.compare_exchange_strong(own, {});
}

void PoolSampler::Canary::behind_a_job() {
  Instant none;
  segment->pool.waiting_since.compare_exchange_strong(none, queued_at);
  if (const Nanos waited = wait.exchange(kWanted); waited != kNothingYet) record(waited);
}

}  // namespace loopcore
