#include "agent/model/timeline.h"

#include <algorithm>

#include "agent/model/words.h"

namespace loopscope {

std::optional<v1::Event> to_event(const v1::Span& span) {
  if (span.kind() != "callback" && span.kind() != "phase" && span.kind() != "gc") return std::nullopt;
  v1::Event event;
  *event.mutable_start_time() = span.start_time();
  v1::Work& work = *event.mutable_work();
  work.set_kind(span.kind());
  work.set_phase(span.phase());
  work.set_duration_seconds(span.duration_seconds());
  work.set_callbacks(span.kind() == "callback" ? 1 : span.callbacks());
  work.set_function(span.callback().function());
  work.set_file(span.callback().file());
  work.set_line(span.callback().line());
  return event;
}

WallTime end_of(const v1::Event& event) {
  return to_wall_time(event.start_time()) +
         std::chrono::round<Nanos>(std::chrono::duration<double>(event.work().duration_seconds()));
}

void Timeline::add(const v1::Event& event) {
  if (end_of(event) <= start_ || event.work().duration_seconds() < shortest_seconds_) return;
  by_duration_.emplace(event.work().duration_seconds(), event);
  if (by_duration_.size() <= detail_) return;
  by_duration_.erase(by_duration_.begin());
  shortest_seconds_ = by_duration_.begin()->first;
}

void Timeline::add(const DepthReading& reading) {
  if (reading.since <= start_) readings_.clear();
  readings_.push_back({std::max(reading.since, readings_.empty() ? start_ : readings_.back().since), reading.highest});
  if (readings_.size() <= detail_) return;
  // The two neighbours that together last the shortest become one. The newest has no end yet, and stays.
  std::size_t first = 0;
  const auto length_of_pair = [this](std::size_t at) { return readings_[at + 2].since - readings_[at].since; };
  for (std::size_t at = 1; at + 2 < readings_.size(); ++at) {
    if (length_of_pair(at) < length_of_pair(first)) first = at;
  }
  auto& highest = readings_[first].highest;
  std::ranges::transform(highest, readings_[first + 1].highest, highest.begin(), std::ranges::max);
  readings_.erase(readings_.begin() + static_cast<std::ptrdiff_t>(first) + 1);
}

v1::Timeline Timeline::until(WallTime end) const {
  v1::Timeline timeline;
  *timeline.mutable_start_time() = to_timestamp(start_);
  timeline.set_duration_seconds(seconds(bounded(end - start_)));
  timeline.set_shortest_seconds(shortest_seconds_);
  for (const auto& [duration, event] : by_duration_) {
    if (to_wall_time(event.start_time()) < end) *timeline.add_events() = event;
  }
  std::ranges::sort(*timeline.mutable_events(), {},
                    [](const v1::Event& event) { return to_wall_time(event.start_time()); });

  for (std::size_t queue = 0; queue < segment::kQueues; ++queue) {
    v1::QueueHistory history;
    history.set_queue(kQueueNames[queue]);
    std::uint32_t last = 0;
    for (const DepthReading& reading : readings_) {
      if (reading.since >= end || std::exchange(last, reading.highest[queue]) == reading.highest[queue]) continue;
      history.add_offsets_seconds(seconds(reading.since - start_));
      history.add_depths(last);
    }
    if (!history.depths().empty()) *timeline.add_queues() = std::move(history);
  }
  return timeline;
}

}  // namespace loopscope
