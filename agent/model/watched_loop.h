#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "agent/diagnosis/detective.h"
#include "agent/ingest/mapped_segment.h"
#include "agent/model/loop_identity.h"
#include "agent/model/notes.h"
#include "agent/model/observer.h"
#include "agent/model/peak_window.h"
#include "agent/model/slot_table.h"
#include "agent/model/span_feed.h"
#include "loopcore/segment/handshake.h"

namespace loopscope {

/// Reads one segment: keeps its counters, sees its stalls open and end, and passes on its events.
/// Instants given to it are of the agent's clock, and must have been read before the call.
class WatchedLoop {
 public:
  struct Surroundings {
    Thresholds thresholds;
    SlotTable& slots;
    SpanFeed& feed;
    Observer& observer;
  };

  WatchedLoop(MappedSegment segment, const ProcessInfo& process, std::uint32_t process_slot,
              const Surroundings& around);

  [[nodiscard]] const LoopIdentity& identity() const { return *identity_; }
  /// As of the last refresh.
  [[nodiscard]] bool has_ended() const { return activity_.state == segment::State::kEnded; }
  [[nodiscard]] bool says_it_has_ended() const {
    return segment_->activity.latest().value_or(activity_).state == segment::State::kEnded;
  }

  void refresh(Instant at);
  /// Gathers evidence, as of the last refresh, and says what sample the probe should be asked for now.
  std::optional<segment::RequestKind> investigate(const TaskFolder& tasks, bool is_profiled);
  /// As of the last refresh, for the API.
  void add_gaps(bool sees_thread, v1::Loop& loop) const;
  [[nodiscard]] const std::shared_ptr<Detective>& detective() const { return detective_; }
  /// When its iteration becomes a stall if it goes on, as of the last refresh. Otherwise the end of time.
  [[nodiscard]] Instant would_stall_at() const;
  /// Whether the probe should be asked about its accept queue now.
  bool wants_accept_queue_measured();

  /// As of the last refresh. The first counts from the loop's own start, the second from its slot's.
  v1::Loop describe_own();
  v1::Loop describe_slot();

  /// Ends an open stall with `state`, frees the slot and gives the loop's last figures.
  v1::Loop retire(const char* state, Instant at);

 private:
  void read_activity();
  void read_queues(Instant last_refresh);
  void read_spans();
  void read_stalls();
  void read_late_timers();
  void count_dropped(std::uint64_t count);
  void follow_open_stall();
  void report_stall(const segment::Stall& untrusted, const char* state);
  void add_unfinished(v1::Timeline& timeline) const;
  [[nodiscard]] segment::Stall iteration_so_far() const;
  v1::Loop describe(const Totals& offset);

  MappedSegment segment_;
  Surroundings around_;
  std::shared_ptr<const LoopIdentity> identity_;
  std::shared_ptr<Detective> detective_;
  Instant attached_at_;
  Totals totals_{};
  Totals offset_{};

  Instant now_;  ///< Of the loop's clock.
  segment::Activity activity_{segment::State::kOutside};
  std::optional<segment::Stall> open_stall_;
  std::optional<Instant> last_ended_stall_;
  segment::PerQueue<std::int32_t> depths_{};
  segment::PerQueue<PeakWindow> peaks_;
  std::uint32_t recent_jobs_ = 0;
  DepthReading last_reading_{};
  std::uint64_t investigated_in_ = 0;

  std::uint64_t stalls_read_ = 0;
  std::uint64_t late_timers_read_ = 0;
  std::uint64_t long_spans_read_ = 0;
  std::uint64_t brief_spans_read_ = 0;

  Instant accept_queue_asked_at_;
  std::uint64_t accept_queue_asked_in_ = 0;
};

}  // namespace loopscope
