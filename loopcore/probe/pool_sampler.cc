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
  for (TestJob* job : {&ordinary_, &lookup_}) {
    libuv_private::make_job_sink(job->sink);
    job->segment = &segment;
  }
}

PoolSampler::~PoolSampler() {
  if (getpid() != owner_) return;  // A forked child has none of the pool's threads.
  for (TestJob* job : {&ordinary_, &lookup_}) {
    if (job->collect()) continue;
    // Either this takes the job out of the queue, or the job is running, and it is empty.
    libuv_.uv_cancel(reinterpret_cast<uv_req_t*>(&job->ordinary));
    while (!job->collect()) sched_yield();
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
      &ordinary_.sink, &ordinary_.ordinary, [](uv_work_t* job) { reinterpret_cast<TestJob*>(job->loop)->started(); },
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
      [](libuv_private::Job* job) { reinterpret_cast<TestJob&>(libuv_private::loop_of(*job)).started(); }, unwanted);
  if (libuv_private::has_company(lookup_.lookup)) lookup_.behind_a_job();
}

/// True if the job is free to be queued.
bool PoolSampler::TestJob::collect() {
  if (in_pool && libuv_private::finished_jobs(sink) > 0) {
    libuv_private::empty_job_sink(sink);
    in_pool = false;
  }
  return !in_pool;
}

void PoolSampler::TestJob::prepare(Instant at) {
  queued_at = at;
  wait = kNothingYet;
  in_pool = true;
}

void PoolSampler::TestJob::started() {
  const Nanos waited = now() - queued_at;
  if (wait.exchange(waited) == kWanted) record(waited);
}

void PoolSampler::TestJob::record(Nanos waited) {
  segment->thread_pool_wait.observe_from_any_thread(waited);
  segment->pool.waited(waited);
  Instant own = queued_at;
  segment->pool.waiting_since.compare_exchange_strong(own, {});
}

void PoolSampler::TestJob::behind_a_job() {
  Instant none;
  segment->pool.waiting_since.compare_exchange_strong(none, queued_at);
  if (const Nanos waited = wait.exchange(kWanted); waited != kNothingYet) record(waited);
}

}  // namespace loopcore
