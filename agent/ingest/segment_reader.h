#pragma once

#include "agent/core/events.h"
#include "agent/ingest/mapped_segment.h"
#include "agent/ingest/pool_reader.h"

namespace loopscope {

/// What an agent leaves in a segment, so that the next one carries on with the same labels and counters.
struct SavedPlace {
  Slot slot;
  Totals offset;  ///< The slot's counters minus this loop's own.
};

/// The only reader of a segment's bytes, which may be anything.
class SegmentReader {
 public:
  SegmentReader(MappedSegment segment, const ProcessInfo& process);

  /// It has no slot yet.
  [[nodiscard]] const LoopIdentity& identity() const { return identity_; }
  [[nodiscard]] bool is_main() const { return is_main_; }
  [[nodiscard]] bool says_it_has_ended() const;

  /// Empty if no agent has seen the segment. Otherwise reading goes on where that one stopped, with its `totals`. The
  /// probe could have forged all this, which can harm only its own figures.
  std::optional<SavedPlace> resume(Totals& totals);
  void begin(const SavedPlace& place, const AgentTotals& totals, Nanos stall_threshold);
  /// After each reading.
  void save(const AgentTotals& totals);

  /// `at` must have been read before the call. From now on the probe records spans of `least_span` or more.
  void read(Instant at, Nanos least_span, Reading& reading);
  /// Nothing in `totals` goes back, whatever the segment says.
  void read_totals(Totals& totals) const;
  void read_gauges(const Reading& reading, LoopSnapshot& snapshot) const;
  /// True if that was wanted before too, so that the probe is sure to have seen it by the end of its present wait.
  bool set_wants_waking(bool wants) {
    auto& word = segment_->control.wants_waking;
    const bool was_wanted = word != 0;
    if (was_wanted != wants) word = wants ? 1 : 0;
    return was_wanted && wants;
  }
  void set_pool_backed_up(Instant until) {
    segment_->control.pool_backed_up_until.store(until + identity_.process.clock_ahead, std::memory_order_relaxed);
  }

 private:
  struct Bookmark {
    std::uint64_t stalls_read;
    std::uint64_t late_timers_read;
    AgentTotals totals;
  };
  struct Saved {
    std::uint64_t mark;  ///< Says that the rest is whole.
    Bookmark bookmark;
    SavedPlace place;
  };

  template <class Part>
  void store(std::size_t offset, const Part& part);
  [[nodiscard]] Instant time(Instant untrusted) const { return agents_time(untrusted, identity_.process.clock_ahead); }
  [[nodiscard]] std::optional<Phase> phase(Phase untrusted) const;
  [[nodiscard]] Frame name(segment::NameId untrusted) const;
  [[nodiscard]] Iteration in_progress(const Reading& reading) const;
  void read_activity(Reading& reading) const;
  [[nodiscard]] HeapSizes heap() const;
  void read_queues(Instant last_read, Reading& reading);
  void add(const segment::Span& untrusted, std::vector<Span>& spans) const;
  void add(const segment::LateTimer& untrusted, std::vector<Span>& spans) const;
  [[nodiscard]] Iteration checked(const segment::Stall& untrusted) const;

  MappedSegment segment_;
  LoopIdentity identity_;
  bool is_main_;
  PoolReader pool_{segment_->pool, identity_.attached_at, identity_.process.clock_ahead};
  Bookmark bookmark_{};
  std::uint64_t long_spans_read_ = 0;
  std::uint64_t brief_spans_read_;
  PerQueue<std::uint32_t> last_highest_{};
};

}  // namespace loopscope
