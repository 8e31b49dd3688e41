#include "agent/diagnosis/span_namer.h"

#include <utility>

#include "agent/profile/blame.h"

namespace loopscope {
namespace {

constexpr std::size_t kRecentSamples = 64;
constexpr std::size_t kMostWaiting = 1024;
constexpr Nanos kWaitForNames = 500ms;

bool lacks_name(const Work& work) {
  return (work.kind == WorkKind::kCallback || work.kind == WorkKind::kCallbackBeforeWait) && !work.callback.function;
}

}  // namespace

void SpanNamer::add(const Sample& sample) {
  expected_ = std::max(expected_ - 1, 0);
  if (sample.stack) recent_.push_back(sample);
  if (recent_.size() > kRecentSamples) recent_.pop_front();
}

void SpanNamer::add(Instant at, std::vector<Span>& spans) {
  if (waiting_.empty()) waiting_since_ = at;
  std::ranges::move(spans, std::back_inserter(waiting_));
}

std::vector<Span> SpanNamer::take_named(Instant at, bool is_in_hurry) {
  if (!is_in_hurry && expected_ > 0 && at - waiting_since_ < kWaitForNames && waiting_.size() < kMostWaiting) return {};
  for (Span& span : waiting_) {
    if (lacks_name(span.work)) name(span.work, span.end());
    if (!span.delayed_by || !lacks_name(span.delayed_by->work)) continue;
    Obstacle named = *span.delayed_by;
    name(named.work, named.end);
    span.delayed_by = std::make_shared<const Obstacle>(named);
  }
  return std::exchange(waiting_, {});
}

void SpanNamer::name(Work& work, Instant end) const {
  StackTally tally;
  for (const Sample& sample : recent_) {
    if (sample.time.at >= end - work.duration && sample.time.at <= end) tally.add({{}, sample.stack, 1ms});
  }
  work.callback = common_frame(tally, true).value_or(Frame{});
}

}  // namespace loopscope
