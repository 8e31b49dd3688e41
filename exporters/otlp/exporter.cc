#include "exporters/otlp/exporter.h"

#include <random>

namespace loopscope::otlp {
namespace {

using namespace std::chrono_literals;

/// Far below the 4 MiB that gRPC servers accept.
constexpr std::size_t kTracesPerRequest = 32;
constexpr std::chrono::milliseconds kFirstBackoff = 500ms;
constexpr std::chrono::milliseconds kLongestBackoff = 30s;
constexpr auto kRetryFor = 2min;

std::uint64_t spans_in(const TraceParts& parts) {
  return 1 + parts.phases.size() + parts.callbacks.size() + parts.timers.size();
}

}  // namespace

Exporter::Exporter(const Settings& settings, Limits limits, std::function<void(const std::string&)> complain)
    : settings_(settings),
      limits_(limits),
      complain_(std::move(complain)),
      transport_(settings.is_grpc ? grpc_transport(settings) : http_transport(settings)),
      assembler_(limits.trace_threshold_seconds, limits.stall_threshold_seconds) {
  health_.set_endpoint(settings.shown_endpoint);
  for (const char* reason : {"rate_limit", "queue_full", "rejected", "gave_up"})
    (*health_.mutable_dropped_spans())[reason] = 0;
  admitter_ = std::thread([this] { admit_until_stopped(); });
  sender_ = std::thread([this] { send_until_stopped(); });
}

Exporter::~Exporter() {
  {
    const std::lock_guard lock(mutex_);
    admit(Clock::time_point::max(), true);
    is_admitting_ = false;
    give_up_at_ = Clock::now() + kFlushWithin;
  }
  changed_.notify_all();
  admitter_.join();
  sender_.join();
}

void Exporter::add(const v1::Span& span) {
  const std::lock_guard lock(mutex_);
  const bool was_idle = assembler_.is_empty();
  if (!assembler_.add(span, Clock::now())) ++(*health_.mutable_dropped_spans())["queue_full"];
  if (was_idle && !assembler_.is_empty()) changed_.notify_all();
}

void Exporter::add(const v1::Span& of_incident, const v1::Timeline& timeline) {
  const std::lock_guard lock(mutex_);
  assembler_.add(of_incident, timeline);
  if (!assembler_.is_empty()) changed_.notify_all();
}

void Exporter::describe(v1::OtlpHealth& health) {
  const std::lock_guard lock(mutex_);
  health = health_;
}

void Exporter::admit_until_stopped() {
  std::unique_lock lock(mutex_);
  Clock::time_point window_start;
  while (is_admitting_) {
    changed_.wait(lock, [this] { return !is_admitting_ || !assembler_.is_empty() || !candidates_.empty(); });
    changed_.wait_for(lock, 100ms, [this] { return !is_admitting_; });
    const Clock::time_point at = Clock::now();
    const bool closes_window = at - window_start >= 1s;
    if (closes_window) window_start = at;
    admit(at, closes_window);
  }
}

/// Each second's traces compete for its allowance. Half of that is open to incidents at once, as the pod may be about
/// to go.
void Exporter::admit(Clock::time_point at, bool closes_window) {
  for (TraceParts& parts : assembler_.take_finished(at)) {
    const Importance importance{parts.root.kind() != "iteration", parts.root.duration_seconds()};
    const bool goes_early = importance.first && admitted_early_ < limits_.traces_per_second / 2;
    admitted_early_ += goes_early ? 1 : 0;
    (goes_early ? queued_ : candidates_).emplace(importance, std::move(parts));
  }
  trim(candidates_, limits_.traces_per_second - admitted_early_, "rate_limit");
  if (closes_window) {
    queued_.merge(candidates_);
    admitted_early_ = 0;
  }
  trim(queued_, kMostQueued, "queue_full");
  if (!queued_.empty()) changed_.notify_all();
}

void Exporter::trim(Ranked& traces, std::size_t most, const char* reason) {
  for (; traces.size() > most; traces.erase(std::prev(traces.end()))) {
    (*health_.mutable_dropped_spans())[reason] += spans_in(traces.rbegin()->second);
  }
}

void Exporter::send_until_stopped() {
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [this] { return !is_admitting_ || !queued_.empty(); });
    if (queued_.empty() || Clock::now() >= give_up_at_) return;
    ExportRequest request;
    for (; !queued_.empty() && request.traces_size() < static_cast<int>(kTracesPerRequest);
         queued_.erase(queued_.begin())) {
      *request.add_traces() = build_trace(queued_.begin()->second, settings_.resource_attributes);
    }
    deliver(request, lock);
  }
}

void Exporter::deliver(const ExportRequest& request, std::unique_lock<std::mutex>& lock) {
  std::uint64_t spans = 0;
  for (const Trace& trace : request.traces()) spans += static_cast<std::uint64_t>(trace.scope_spans().spans_size());
  auto& dropped = *health_.mutable_dropped_spans();
  const Clock::time_point last_try = Clock::now() + kRetryFor;
  std::minstd_rand jitter(std::random_device{}());

  for (std::chrono::milliseconds backoff = kFirstBackoff;; backoff = std::min(backoff * 2, kLongestBackoff)) {
    lock.unlock();
    const Outcome outcome = transport_->send(request, [this] {
      const std::lock_guard inner(mutex_);
      return Clock::now() >= give_up_at_;
    });
    lock.lock();

    if (outcome.problem.empty()) {
      const auto rejected = static_cast<std::uint64_t>(std::clamp<std::int64_t>(
          outcome.response.partial_success().rejected_spans(), 0, static_cast<std::int64_t>(spans)));
      health_.set_exported_spans(health_.exported_spans() + spans - rejected);
      dropped["rejected"] += rejected;
      return note_problem(rejected > 0 ? "it rejected some spans" : "");
    }
    note_problem(outcome.problem);
    const Clock::time_point next_try =
        Clock::now() + outcome.retry_after.value_or(backoff * (80 + jitter() % 41) / 100);
    if (outcome.is_retryable) {
      // The wait is kept even if this request is then given up, because the server may have asked for it.
      const bool wants_flush = !outcome.retry_after && is_admitting_;
      changed_.wait_until(lock, next_try, [&] { return next_try > give_up_at_ || (wants_flush && !is_admitting_); });
      const bool is_flush = wants_flush && !is_admitting_;
      if (is_flush || next_try <= std::min(last_try, give_up_at_)) continue;
    }
    dropped[outcome.is_retryable ? "gave_up" : "rejected"] += spans;
    if (outcome.is_retryable && !is_admitting_) queued_.clear();
    return;
  }
}

void Exporter::note_problem(const std::string& problem) {
  if (!problem.empty() && problem != health_.problem())
    complain_("cannot export traces to " + settings_.shown_endpoint + ": " + problem);
  health_.set_problem(problem);
}

}  // namespace loopscope::otlp
