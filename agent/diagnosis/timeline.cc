#include "agent/diagnosis/timeline.h"

namespace loopscope {

void TimelineBuilder::add(const Span& span) {
  if (!takes(span) || span.end() <= start_ || span.work.duration < shortest_) return;
  by_duration_.emplace(span.work.duration, span);
  if (by_duration_.size() <= detail_) return;
  by_duration_.erase(by_duration_.begin());
  shortest_ = by_duration_.begin()->first;
}

void TimelineBuilder::add(const DepthReading& reading) {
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

Timeline TimelineBuilder::until(Instant end) const {
  Timeline timeline{start_, std::max(start_, end), shortest_};
  for (const auto& [duration, span] : by_duration_) {
    if (span.start < end) timeline.spans.push_back(span);
  }
  std::ranges::sort(timeline.spans, {}, &Span::start);
  std::ranges::copy_if(readings_, std::back_inserter(timeline.depths),
                       [end](const auto& it) { return it.since < end; });
  return timeline;
}

std::vector<Span> cut_at(Instant end, std::vector<Span> spans) {
  std::erase_if(spans, [end](const Span& it) { return it.start >= end; });
  for (Span& span : spans) span.work.duration = std::min(span.work.duration, end - span.start);
  return spans;
}

}  // namespace loopscope
