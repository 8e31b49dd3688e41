#pragma once

#include <deque>

#include "agent/core/reading.h"
#include "agent/profile/stack_tally.h"

namespace loopscope {

/// Gives a callback that has no name the one that its samples agree on: its outermost function or, in a server, its
/// handler.
class SpanNamer {
 public:
  void sample_expected() { ++expected_; }
  void add(const Sample& sample);
  void add(Instant at, std::vector<Span>& spans);

  /// In their order. Spans wait a little for samples that are being resolved, unless this is in a hurry.
  std::vector<Span> take_named(Instant at, bool is_in_hurry);
  [[nodiscard]] bool is_waiting() const { return expected_ > 0 || !waiting_.empty(); }

 private:
  struct Seen {
    SampleTime time;
    StackRef stack;
    Nanos weight;  ///< It grows as this comes to stand for its neighbours.
    bool is_dispatched;
  };

  void name(Work& work, Instant end) const;

  int expected_ = 0;
  std::deque<Seen> recent_;
  std::vector<Span> waiting_;
  Instant waiting_since_;
};

}  // namespace loopscope
