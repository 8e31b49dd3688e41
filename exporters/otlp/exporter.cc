#include "exporters/otlp/exporter.h"

#include "exporters/otlp/grpc_transport.h"

namespace loopscope::otlp {
namespace {

using namespace std::chrono_literals;

/// Far below the 4 MiB that gRPC servers accept.
constexpr std::size_t kTracesPerRequest = 32;

std::int64_t rejected_spans(const std::string& bytes) {
  ExportResponse response;
  return response.ParseFromString(bytes) ? response.partial_success().rejected_spans() : 0;
}

std::uint64_t spans_in(const TraceParts& parts) {
  return 1 + parts.phases.size() + parts.callbacks.size() + parts.timers.size();
}

}  // namespace

Exporter::Exporter(const Settings& settings, Limits limits, std::function<void(const std::string&)> complain)
    : settings_(settings),
      limits_(limits),
      courier_(
          {"export traces to " + settings.shown_endpoint, kMostQueued, kTracesPerRequest, &rejected_spans},
          settings.is_grpc ? grpc_transport(settings) : delivery::http_transport(settings, "application/x-protobuf"),
          std::move(complain)),
      assembler_(limits.trace_threshold_seconds, limits.stall_threshold_seconds) {
  courier_.count_dropped("rate_limit", 0);
  admitter_ = std::thread([this] { admit_until_stopped(); });
}

Exporter::~Exporter() {
  {
    const std::lock_guard lock(mutex_);
    admit(Clock::time_point::max(), true);
    is_admitting_ = false;
  }
  changed_.notify_all();
  admitter_.join();
}

void Exporter::add(const v1::Span& span) {
  const std::lock_guard lock(mutex_);
  const bool was_idle = assembler_.is_empty();
  if (!assembler_.add(span, Clock::now())) courier_.count_dropped("queue_full", 1);
  if (was_idle && !assembler_.is_empty()) changed_.notify_all();
}

void Exporter::add(const v1::Span& of_incident, const v1::Timeline& timeline) {
  const std::lock_guard lock(mutex_);
  assembler_.add(of_incident, timeline);
  if (!assembler_.is_empty()) changed_.notify_all();
}

void Exporter::describe(v1::OtlpHealth& health) {
  const auto [delivered, dropped, problem] = courier_.health();
  health.set_endpoint(settings_.shown_endpoint);
  health.set_exported_spans(delivered);
  health.mutable_dropped_spans()->insert(dropped.begin(), dropped.end());
  health.set_problem(problem);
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
  Ranked admitted;
  for (TraceParts& parts : assembler_.take_finished(at)) {
    const Importance importance{parts.root.kind() != "iteration", parts.root.duration_seconds()};
    const bool goes_early = importance.first && admitted_early_ < limits_.traces_per_second / 2;
    admitted_early_ += goes_early ? 1 : 0;
    (goes_early ? admitted : candidates_).emplace(importance, std::move(parts));
  }
  for (; candidates_.size() > limits_.traces_per_second - admitted_early_;
       candidates_.erase(std::prev(candidates_.end())))
    courier_.count_dropped("rate_limit", spans_in(candidates_.rbegin()->second));
  if (closes_window) {
    admitted.merge(candidates_);
    admitted_early_ = 0;
  }
  delivery::Courier::Parcels parcels;
  for (const auto& [importance, parts] : admitted) {
    ExportRequest request;
    *request.add_traces() = build_trace(parts, settings_.resource_attributes);
    parcels.emplace(importance, delivery::Courier::Parcel{request.SerializeAsString(), spans_in(parts)});
  }
  courier_.add(std::move(parcels));
}

}  // namespace loopscope::otlp
