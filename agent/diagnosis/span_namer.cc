#include "agent/diagnosis/span_namer.h"

#include <utility>

#include "agent/profile/blame.h"

namespace loopscope {
namespace {

constexpr std::size_t kRecentSamples = 64;
/// So many are never merged, since they may be all that a short callback has.
constexpr std::ptrdiff_t kNewestSamples = 32;
constexpr std::size_t kMostWaiting = 1024;
constexpr Nanos kWaitForNames = 500ms;

bool lacks_name(const Work& work) {
  return (work.kind == WorkKind::kCallback || work.kind == WorkKind::kCallbackBeforeWait) && !work.callback.function;
}

bool is_programs(const Frame& frame) { return frame.function->origin == Origin::kOwn; }
bool is_dependencys(const Frame& frame) { return frame.function->origin == Origin::kDependency; }

/// A server's callbacks all begin in the same listener and middleware, so their outermost function tells nothing.
bool is_dispatched(const Sample& sample) {
  const Stack& stack = *sample.stack;
  const auto is_packages = [](const Frame& it) { return is_dependencys(it) && !it.function->module; };
  return sample.request || std::any_of(std::ranges::find_if(stack, is_programs), stack.end(), is_packages);
}

/// The heaviest blocker or, if that took only a part of the time, the nearest of its callers that took the rest too.
/// The search ends at a dependency, beyond which there is only middleware.
std::optional<Frame> handler_of(const StackTally& tally) {
  const std::vector<Blocker> found = blockers(tally, false);
  if (found.empty()) return std::nullopt;
  const std::vector<WeightedStack> stacks = tally.stacks();
  const auto weight_of = [&](const Frame& frame) {
    Nanos weight{};
    for (const WeightedStack& it : stacks)
      weight += std::ranges::count(*it.stack, frame.function, &Frame::function) > 0 ? it.weight : 0ns;
    return weight;
  };
  Frame handler = found.front().frame;
  const auto heaviest = std::ranges::find_if(stacks, [&](const WeightedStack& it) {
    return std::ranges::count(*it.stack, handler.function, &Frame::function) > 0;
  });
  const std::span<const Frame> frames = answerable(*heaviest->stack);
  for (auto caller = std::ranges::find(frames, handler.function, &Frame::function);
       caller != frames.end() && !is_dependencys(*caller) && !caller->is_async; ++caller) {
    if (is_programs(*caller) && weight_of(*caller) * 9 > weight_of(handler) * 10) handler = *caller;
  }
  return handler;
}

}  // namespace

void SpanNamer::add(const Sample& sample) {
  expected_ = std::max(expected_ - 1, 0);
  if (!sample.stack) return;
  recent_.push_back({sample.time, sample.stack, 1ms, is_dispatched(sample)});
  if (recent_.size() <= kRecentSamples) return;
  if (recent_.front().time.iteration_since != sample.time.iteration_since) return recent_.pop_front();
  // A long callback is named after all of its time and not after its end, so its earlier samples grow sparser.
  auto lightest = recent_.begin();
  for (auto at = lightest; at != recent_.end() - kNewestSamples; ++at) {
    if (at[0].weight + at[1].weight < lightest[0].weight + lightest[1].weight) lightest = at;
  }
  lightest[0].weight += lightest[1].weight;
  recent_.erase(lightest + 1);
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
  bool has_handler = false;
  for (const Seen& sample : recent_) {
    if (sample.time.at < end - work.duration || sample.time.at > end) continue;
    tally.add({{}, sample.stack, sample.weight});
    has_handler |= sample.is_dispatched;
  }
  const std::optional<Frame> handler = has_handler ? handler_of(tally) : std::nullopt;
  work.callback = handler ? *handler : common_frame(tally, true).value_or(Frame{});
}

}  // namespace loopscope
