#include "exporters/delivery/courier.h"

#include <random>

namespace loopscope::delivery {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::milliseconds kFirstBackoff = 500ms;
constexpr std::chrono::milliseconds kLongestBackoff = 30s;
constexpr auto kRetryFor = 2min;

}  // namespace

Courier::Courier(Rules rules, std::unique_ptr<Transport> transport, std::function<void(const std::string&)> complain)
    : rules_(std::move(rules)), transport_(std::move(transport)), complain_(std::move(complain)) {}

Courier::~Courier() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
    give_up_at_ = Clock::now() + kFlushWithin;
  }
  changed_.notify_all();
  sender_.join();
}

void Courier::add(Parcels parcels) {
  if (parcels.empty()) return;
  const std::lock_guard lock(mutex_);
  queued_.merge(parcels);
  for (; queued_.size() > rules_.most_queued; queued_.erase(std::prev(queued_.end())))
    health_.dropped["queue_full"] += queued_.rbegin()->second.items;
  changed_.notify_all();
}

void Courier::count_dropped(const char* reason, std::uint64_t items) {
  const std::lock_guard lock(mutex_);
  health_.dropped[reason] += items;
}

Courier::Health Courier::health() {
  const std::lock_guard lock(mutex_);
  return health_;
}

void Courier::send_until_stopped() {
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [this] { return is_stopping_ || !queued_.empty(); });
    if (queued_.empty() || Clock::now() >= give_up_at_) return;
    Parcel request{"", 0};
    for (std::size_t count = 0; !queued_.empty() && count < rules_.most_in_a_request; ++count) {
      const Parcel parcel = std::move(queued_.extract(queued_.begin()).mapped());
      request.bytes += parcel.bytes;
      request.items += parcel.items;
    }
    deliver(request, lock);
  }
}

void Courier::deliver(const Parcel& request, std::unique_lock<std::mutex>& lock) {
  const Clock::time_point last_try = Clock::now() + kRetryFor;
  std::minstd_rand jitter(std::random_device{}());

  for (std::chrono::milliseconds backoff = kFirstBackoff;; backoff = std::min(backoff * 2, kLongestBackoff)) {
    lock.unlock();
    const Outcome outcome = transport_->send(request.bytes, [this] {
      const std::lock_guard inner(mutex_);
      return Clock::now() >= give_up_at_;
    });
    lock.lock();

    if (outcome.problem.empty()) {
      const auto rejected = static_cast<std::uint64_t>(
          std::clamp<std::int64_t>(rules_.rejected_spans ? rules_.rejected_spans(outcome.response) : 0, 0,
                                   static_cast<std::int64_t>(request.items)));
      health_.delivered += request.items - rejected;
      health_.dropped["rejected"] += rejected;
      return note_problem(rejected > 0 ? "it rejected some spans" : "");
    }
    note_problem(outcome.problem);
    const Clock::time_point next_try =
        Clock::now() + outcome.retry_after.value_or(backoff * (80 + jitter() % 41) / 100);
    if (outcome.is_retryable) {
      // The wait is kept even if this request is then given up, because the server may have asked for it.
      const bool wants_flush = !outcome.retry_after && !is_stopping_;
      changed_.wait_until(lock, next_try, [&] { return next_try > give_up_at_ || (wants_flush && is_stopping_); });
      const bool is_flush = wants_flush && is_stopping_;
      if (is_flush || next_try <= std::min(last_try, give_up_at_)) continue;
    }
    health_.dropped[outcome.is_retryable ? "gave_up" : "rejected"] += request.items;
    if (outcome.is_retryable && is_stopping_) queued_.clear();
    return;
  }
}

void Courier::note_problem(const std::string& problem) {
  if (!problem.empty() && problem != health_.problem) complain_("cannot " + rules_.task + ": " + problem);
  health_.problem = problem;
}

}  // namespace loopscope::delivery
