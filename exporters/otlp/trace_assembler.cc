#include "exporters/otlp/trace_assembler.h"

#include <google/protobuf/util/time_util.h>

#include <algorithm>

#include "wording/phrases.h"

namespace loopscope::otlp {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostOfAKind = 10;
constexpr std::size_t kMostIterations = 8192;
/// For an iteration that never ends.
constexpr auto kPatience = 10s;

void keep_if_among_longest(TraceParts& parts, const v1::Span& span) {
  auto& spans = span.has_timer() ? parts.timers : span.kind() == "phase" ? parts.phases : parts.callbacks;
  spans.push_back(span);
  if (spans.size() > kMostOfAKind) spans.erase(std::ranges::min_element(spans, {}, &v1::Span::duration_seconds));
}

v1::Span child_of(const v1::Span& root, const std::string& kind, const google::protobuf::Timestamp& start,
                  double seconds) {
  v1::Span span;
  span.set_process(root.process());
  span.set_loop(root.loop());
  span.set_kind(kind);
  *span.mutable_start_time() = start;
  span.set_duration_seconds(seconds);
  return span;
}

/// A timeline reaches a little beyond its incident on both sides.
void add_if_within(TraceParts& parts, const v1::Event& event) {
  using google::protobuf::util::TimeUtil;
  const v1::Work& work = event.work();
  const auto start = static_cast<double>(TimeUtil::DurationToNanoseconds(event.start_time() - parts.root.start_time()));
  const double middle = start / 1e9 + work.duration_seconds() / 2;
  if (middle < 0 || middle > parts.root.duration_seconds()) return;
  v1::Span span = child_of(parts.root, work.kind(), event.start_time(), work.duration_seconds());
  span.set_phase(work.phase());
  if (work.kind() == "phase") span.set_callbacks(work.callbacks());
  span.mutable_callback()->set_function(work.function());
  span.mutable_callback()->set_file(work.file());
  span.mutable_callback()->set_line(work.line());
  keep_if_among_longest(parts, span);
}

}  // namespace

bool TraceAssembler::add(const v1::Span& span, Clock::time_point at) {
  const Key key{span.service_name(), span.process(), span.loop(), span.pid(), span.iteration()};
  const bool is_root = span.kind() == "iteration";
  if (is_root && (span.duration_seconds() < trace_threshold_ || span.duration_seconds() >= stall_threshold_)) {
    iterations_.erase(key);
    return true;
  }
  if (iterations_.size() >= kMostIterations && !iterations_.contains(key)) return false;
  Iteration& iteration = iterations_.try_emplace(key, Iteration{{}, at + kPatience}).first->second;
  if (is_root) {
    iteration.parts.root = span;
    iteration.expires = at + 50ms;  // Its late timers are read just after it.
  } else {
    keep_if_among_longest(iteration.parts, span);
  }
  return true;
}

void TraceAssembler::add(const v1::Span& root, const v1::Timeline& timeline) {
  const v1::Incident& incident = *wording::incident_of(root);
  if (incident.state() == "open") {
    // One that is over within half a second needs only its last report.
    double& next_report = next_open_report_.try_emplace(incident.id(), 0.5).first->second;
    if (root.duration_seconds() < next_report) return;
    // Soon again while it has no culprit, since the first verdict may be the only one that gets out.
    const bool may_learn_more = !incident.has_culprit() && root.duration_seconds() < 5;
    next_report = root.duration_seconds() + static_cast<double>(may_learn_more ? 2 : kLongestSpan.count());
    finished_.push_back({root});
    return;
  }
  next_open_report_.erase(incident.id());
  TraceParts& parts = finished_.emplace_back(TraceParts{root});
  for (const v1::Event& event : timeline.events()) add_if_within(parts, event);
  for (const v1::Timer& timer : incident.late_timers()) {
    *parts.timers.emplace_back(child_of(root, "timer", timer.due_time(), timer.lateness_seconds())).mutable_timer() =
        timer;
  }
}

std::vector<TraceParts> TraceAssembler::take_finished(Clock::time_point at) {
  for (auto entry = iterations_.begin(); entry != iterations_.end();) {
    const bool has_expired = entry->second.expires <= at;
    if (has_expired && !entry->second.parts.root.kind().empty()) finished_.push_back(std::move(entry->second.parts));
    entry = has_expired ? iterations_.erase(entry) : std::next(entry);
  }
  return std::exchange(finished_, {});
}

}  // namespace loopscope::otlp
