#include "loopcore/probe/job_tracker.h"

namespace loopcore {
namespace {

using segment::PoolWatch;

/// Of the jobs that one callback submits, only so many are taken to go on with its work.
constexpr int kMostChildren = 2;

struct PoolThread {
  std::size_t index;
  LoopClock clock;
};

/// A new one gets a copy of the clock, which takes no system call.
PoolThread& this_pool_thread(const LoopClock& clock) {
  static constinit std::atomic<std::size_t> threads = 0;
  thread_local constinit std::optional<PoolThread> self;
  if (!self) self = {threads++ % PoolWatch::kThreads, clock};
  return *self;
}

template <class Value>
void raise_to(std::atomic<Value>& highest, Value value) {
  Value known = highest.load(std::memory_order_relaxed);
  while (known < value && !highest.compare_exchange_weak(known, value, std::memory_order_relaxed)) continue;
}

}  // namespace

JobTracker::JobTracker(std::shared_ptr<segment::Segment> segment, LoopClock& clock, const StackSampler& sampler,
                       JobNamer* namer)
    : segment_(std::move(segment)), clock_(clock), sampler_(sampler), namer_(namer != nullptr ? *namer : plain_namer_) {
  unfinished_.set(0);
}

void JobTracker::Retire::operator()(JobTracker* tracker) const {
  if (--tracker->users_ == 0) delete tracker;
}

void JobTracker::follow(NewJob& job, bool is_submitted_here) {
  job.may_be_noted = is_submitted_here;
  job.at = clock_.now();
  switch (job.sort) {
    case UV_FS: return stand_in<uv_fs_t>(job);
    case UV_WORK: return stand_in<uv_work_t>(job);
    case UV_RANDOM: return stand_in<uv_random_t>(job);
    default: return stand_in<uv_getaddrinfo_t>(job);
  }
}

template <class Request>
void JobTracker::stand_in(NewJob& job) {
  job.request = reinterpret_cast<uv_req_t*>(&libuv_private::request_of<Request>(job.job));
  const std::uint8_t kind = kind_of(job);
  record_of<Request>(&job.job) = {this,
                                  job.at,
                                  std::exchange(libuv_private::work(job.job), &work<Request>),
                                  std::exchange(libuv_private::delivery(job.job), &deliver<Request>),
                                  kind,
                                  note_for(job, kind),
                                  false};
  ++users_;
  segment::JobCounts& counts = pool_.counts[kind];
  if (counts.submitted == counts.started + counts.cancelled)
    counts.waiting_since.store(job.at, std::memory_order_release);
  counts.submitted.store(counts.submitted + 1, std::memory_order_release);
  raise_to(unfinished_.peak, unfinished_.depth.fetch_add(1, std::memory_order_relaxed) + 1);
}

/// The last kind is for all that there is no room for.
std::uint8_t JobTracker::kind_of(NewJob& job) {
  const std::uintptr_t key = key_of(*job.request, namer_);
  const std::size_t in_use = pool_.kinds_in_use;
  const auto kind = static_cast<std::size_t>(std::find(keys_.data(), keys_.data() + in_use, key) - keys_.data());
  if (kind == in_use && kind < keys_.size()) {
    keys_[kind] = key;
    job.new_kind = kind;
    pool_.size = job.pool_size;
    pool_.kinds_in_use = kind + 1;
  }
  return static_cast<std::uint8_t>(std::min(kind, keys_.size() - 1));
}

JobNotes::Note JobTracker::note_for(NewJob& job, std::uint8_t kind) {
  if (!job.may_be_noted) return 0;
  // A stream is compressed in very many jobs, which all use one request.
  if (&job.job == delivery_.job && kind == delivery_.kind &&
      pool_.labels[kind].family == segment::JobFamily::kCompression) {
    if (delivery_.note != 0) notes_.hold(delivery_.note);
    return delivery_.note;
  }
  const bool is_child = delivery_.note != 0 && delivery_.children++ < kMostChildren;
  return job.new_note = notes_.choose(kind, is_child ? delivery_.note : 0, job.at);
}

void JobTracker::describe(const NewJob& job) noexcept try {
  if (job.new_kind) {
    const auto [name, family] = *job.new_kind + 1 < keys_.size() ? loopcore::kind_of(*job.request, namer_)
                                                                 : JobKind{"other", segment::JobFamily::kOther};
    pool_.labels[*job.new_kind].name.assign(name);
    pool_.labels[*job.new_kind].family = family;
  }
  if (job.new_note != 0) notes_.keep(job.new_note, sampler_.copy_own_stack(), job.at);
} catch (const std::bad_alloc&) {
  // The name or the stack is lost, and the program is not.
}

void JobTracker::run(libuv_private::Job* job, Record& record) {
  constexpr auto kOrder = std::memory_order_release;
  segment::JobCounts& counts = pool_.counts[record.kind];
  auto& [thread, clock] = this_pool_thread(clock_for_threads_);
  // The clocks of two threads may be some nanoseconds apart.
  const Instant start = std::max(clock.now(), record.queued_at);
  // Whatever is still queued was queued by now.
  counts.waiting_since.store(start, kOrder);
  raise_to(counts.longest_wait, start - record.queued_at);
  segment_->thread_pool_wait.observe_from_any_thread(start - record.queued_at);
  raise_to(pool_.threads_in_use, thread + 1);
  const auto since = static_cast<std::uint64_t>((start - attached_at_) / std::chrono::microseconds{1});
  pool_.threads[thread].store({since, record.kind + 1U, record.note}, kOrder);
  counts.started.fetch_add(1, kOrder);

  record.work(job);

  // In this order, a reader may miss the job's time for a moment, but never counts it twice.
  const auto nanos = static_cast<std::uint64_t>(std::max(clock.now() - start, Nanos{0}).count());
  pool_.threads[thread].store({}, kOrder);
  counts.thread_nanos.fetch_add(nanos, kOrder);
  if (record.note != 0) pool_.notes[record.note - 1].thread_nanos.fetch_add(nanos, kOrder);
  unfinished_.depth.fetch_sub(1, kOrder);
  record.has_run = true;
}

/// The callback may free the request or submit it again, so the record is a copy.
void JobTracker::hand_back(libuv_private::Job* job, int status, Record record) {
  if (!record.has_run) {
    segment::JobCounts& counts = pool_.counts[record.kind];
    counts.waiting_since = now();
    ++counts.cancelled;
    --unfinished_.depth;
  }
  delivery_ = {job, record.kind, record.note, 0};
  record.deliver(job, status);
  delivery_ = {};
  if (record.note != 0) notes_.release(record.note);
  Retire{}(this);
}

}  // namespace loopcore
