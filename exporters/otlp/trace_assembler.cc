#include "exporters/otlp/trace_assembler.h"

#include <algorithm>

namespace loopscope::otlp {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostOfAKind = 10;
constexpr std::size_t kMostIterations = 8192;
/// Longer than a stall's verdict can take to follow its iteration.
constexpr auto kPatience = 10s;

void keep_if_among_longest(std::vector<v1::Span>& spans, const v1::Span& span) {
  spans.push_back(span);
  if (spans.size() > kMostOfAKind) spans.erase(std::ranges::min_element(spans, {}, &v1::Span::duration_seconds));
}

}  // namespace

bool TraceAssembler::add(const v1::Span& span, Clock::time_point at) {
  const Key key{span.service_name(), span.process(), span.loop(), span.pid(), span.iteration()};
  if (span.kind() == "iteration" && span.duration_seconds() < std::min(trace_threshold_, stall_threshold_)) {
    iterations_.erase(key);
    return true;
  }
  if (iterations_.size() >= kMostIterations && !span.has_stall() && !iterations_.contains(key)) return false;
  Iteration& iteration = iterations_.try_emplace(key, Iteration{{}, at + kPatience}).first->second;
  TraceParts& parts = iteration.parts;

  if (span.kind() == "phase") keep_if_among_longest(parts.phases, span);
  if (span.kind() == "callback" || span.kind() == "gc") keep_if_among_longest(parts.callbacks, span);
  if (span.has_timer()) keep_if_among_longest(parts.timers, span);
  if (span.kind() == "iteration") {
    parts.root = span;
    // Its late timers are read just after it.
    iteration.expires = at + (span.duration_seconds() >= stall_threshold_ ? kPatience : 50ms);
  }
  if (!span.has_stall()) return true;

  if (span.stall().state() != "open") {
    parts.root = span;
    // Those that it made late, which may have fired in the next iteration.
    parts.timers.clear();
    for (const v1::Timer& timer : span.stall().late_timers()) {
      v1::Span& late = parts.timers.emplace_back();
      late.set_process(span.process());
      late.set_loop(span.loop());
      late.set_kind("timer");
      *late.mutable_start_time() = timer.due_time();
      late.set_duration_seconds(timer.lateness_seconds());
      *late.mutable_timer() = timer;
    }
    finished_.push_back(std::move(parts));
    iterations_.erase(key);
    return true;
  }
  iteration.expires = at + kPatience;
  if (span.duration_seconds() < iteration.next_open_report) return true;
  // Soon again while there is no culprit, since the first verdict may be the only one that gets out.
  const bool may_learn_more = !span.stall().has_culprit() && span.duration_seconds() < 5;
  iteration.next_open_report = span.duration_seconds() + static_cast<double>(may_learn_more ? 2 : kLongestSpan.count());
  finished_.push_back({span});
  return true;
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
