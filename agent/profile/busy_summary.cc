#include "agent/profile/busy_summary.h"

#include <utility>

namespace loopscope {

/// A program may make up functions and routes for ever. Past this many, new ones count only in the totals.
constexpr std::size_t kMostNames = 100'000;

const Frame& answerable_line(const Stack& stack) {
  const std::span<const Frame> inner = answerable(stack);
  const auto own = std::ranges::find(inner, Origin::kOwn, &Frame::origin);
  return own != inner.end() ? *own : inner.front();
}

void BusySummary::add_to_figures(const BusyLabels& labels, const WeightedStack& seen) {
  total.add(seen.weight, labels.is_in_stall);
  if (!labels.route.pattern.empty() && (routes.size() < kMostNames || routes.contains(labels.route)))
    routes[labels.route].add(seen.weight, labels.is_in_stall);
  samples += seen.samples;
  if (labels.phase) phases[*labels.phase] += seen.weight;
  if (seen.stack) {
    add_frames(seen);
  } else {
    without_stack += seen.weight;
  }
}

void BusySummary::add(const BusyLabels& labels, const WeightedStack& seen) {
  add_to_figures(labels, seen);
  stacks.add(labels, seen);
  if (stacks.size() < thin_at_) return;
  stacks.merge_lighter_than(stacks.whole() / kMostStacks);
  thin_at_ = stacks.size() + kMostStacks;
}

/// Empty if there is no room for its function, or if the stack has had that already.
BusySummary::Place BusySummary::place_of_frame(const Frame& frame, std::size_t depth) {
  Place& last = (*last_places_)[depth % last_places_->size()];
  const bool is_same = last.line != nullptr && last.line->frame.function == frame.function &&
                       last.line->frame.position() == frame.position() && last.line->frame.column == frame.column;
  if (!is_same && functions.size() >= kMostNames && !functions.contains(frame.function.get())) return {};
  OfFunction& function = is_same ? *last.function : functions[frame.function.get()];
  if (std::exchange(function.last_stack, added_) == added_) return {};
  if (!is_same) last = {&function, &function.lines[{frame.position(), frame.column}]};
  if (!last.line->frame.function) last.line->frame = frame;
  return last;
}

void BusySummary::add_frames(const WeightedStack& seen) {
  const Frame* blamed = &answerable_line(*seen.stack);
  ++added_;
  std::size_t depth = seen.stack->size();
  for (const Frame& frame : *seen.stack) {
    const auto [function, line] = place_of_frame(frame, --depth);
    if (function == nullptr) continue;
    function->with_callees += seen.weight;
    line->with_callees += seen.weight;
    if (&frame == seen.stack->data()) function->itself += seen.weight;
    if (&frame == blamed) line->answerable += seen.weight;
  }
}

}  // namespace loopscope
