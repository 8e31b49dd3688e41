#pragma once

#include "agent/diagnosis/pool_detector.h"
#include "agent/diagnosis/span_namer.h"
#include "agent/diagnosis/stall_detector.h"
#include "agent/fleet/peak_window.h"
#include "agent/fleet/question_schedule.h"
#include "agent/fleet/slot_table.h"
#include "agent/profile/sample_weigher.h"

namespace loopscope {

using Publish = std::function<void(Event)>;

/// What the loops of one process share. It lasts until the last of their incidents has been reported.
struct WatchedProcess {
  PoolUse pool;
  ProcessFiles files{};
};

/// Takes one loop's readings through its detectors, and keeps its totals. It outlives the loop until the last incident
/// has been reported.
class WatchedLoop {
 public:
  struct Surroundings {
    Thresholds thresholds;
    SlotTable& slots;
    const Publish& publish;
    std::shared_ptr<WatchedProcess> process;
  };

  /// The slot is of the loop's process, and is taken first if that has none.
  WatchedLoop(SegmentReader segment, std::optional<std::uint32_t>& process_slot, const Surroundings& around);
  WatchedLoop(const WatchedLoop&) = delete;
  WatchedLoop& operator=(const WatchedLoop&) = delete;

  [[nodiscard]] const LoopRef& loop() const { return loop_; }
  [[nodiscard]] bool is_attached() const { return segment_.has_value(); }
  [[nodiscard]] bool says_it_has_ended() const { return segment_->says_it_has_ended(); }
  [[nodiscard]] const Reading& reading() const { return reading_; }

  /// It has been waiting for a while, and nothing is to be learned of it until that ends.
  [[nodiscard]] bool is_at_rest() const;
  bool set_wants_waking(bool wants) { return segment_ && segment_->set_wants_waking(wants); }
  /// What the next reading finds has happened since then, since the loop was at rest before.
  void skip_until(Instant at) { reading_.at = std::max(reading_.at, at); }

  /// `at` must have been read before the call.
  void read(Instant at, Nanos least_span);
  /// At each tick, after read(): gathers evidence, and asks the probe for more.
  void inspect(Nanos tick, bool is_profiled, int thinning, const AskProbe& ask);
  void add(const SampleReply& reply) { stalls_.add(reply); }
  void sample_expected() { namer_.sample_expected(); }
  void add(const Sample& sample);
  /// Publishes the spans, incidents and busy time that are due. False if no more will come.
  bool report(Instant at, bool is_in_hurry);

  LoopSnapshot snapshot(Counting counting);
  /// Ends what is open, frees the slot and gives the loop's last figures.
  LoopSnapshot retire(Instant at, Outcome how);

 private:
  LoopRef take_slot(std::optional<std::uint32_t>& process_slot);
  void count_stalls();

  Surroundings around_;
  std::optional<SegmentReader> segment_;
  Totals totals_{};
  Totals offset_{};                       ///< The slot's counters minus this loop's own.
  std::vector<JobFigures> earlier_jobs_;  ///< Likewise, of those that had the slot before under this agent.
  LoopRef loop_;
  Reading reading_;
  PerQueue<PeakWindow> peaks_;
  QuestionSchedule schedule_;
  std::int64_t periodic_questions_ = 0;

  SpanNamer namer_;
  MemoryDetector memory_{loop_};
  StallDetector stalls_{loop_, around_.thresholds, memory_};
  PoolDetector pool_{loop_, around_.thresholds.stall, around_.process->pool};
  /// They observe in this order, and hear that the loop has left in the opposite one.
  std::array<Detector*, 3> detectors_{&memory_, &stalls_, &pool_};
  Lifecycle lifecycle_;
  SampleWeigher weigher_{*loop_, around_.thresholds.stall};
};

}  // namespace loopscope
