#pragma once

#include <deque>
#include <list>
#include <map>
#include <mutex>
#include <vector>

#include "agent/ingest/probe_server.h"
#include "agent/model/observer.h"
#include "agent/model/slot_table.h"
#include "agent/model/span_feed.h"
#include "agent/model/stack_feed.h"
#include "agent/model/watched_loop.h"
#include "agent/symbols/symbolizer.h"
#include "loopscope/v1/service.pb.h"

namespace loopscope {

/// Every process and loop that one agent watches. Any thread may ask about them, and none of it waits for a probe.
class Fleet final : public ProbeEvents, private Observer {
 public:
  static constexpr std::size_t kMostLoops = 4096;
  static constexpr std::size_t kMostLoopsOfAProcess = 1024;
  /// How long an exited loop's last counts stay: several of even the slowest scrape intervals.
  static constexpr std::chrono::minutes kLinger{5};

  Fleet(Thresholds thresholds, std::vector<Observer*> observers);

  /// How often tick() must come for a stall to be seen soon after it passes the threshold.
  [[nodiscard]] Nanos tick_interval() const;
  SpanFeed& feed() { return feed_; }
  StackFeed& stack_feed() { return stack_feed_; }

  /// Reads every segment now, without waiting for a tick.
  void refresh();

  /// Tells of every incident that is over, without the usual wait for late evidence. For when no more ticks will come.
  void conclude();

  /// Each loop with its own figures, those that left recently included.
  v1::ListLoopsResponse list_loops(const v1::ListLoopsRequest& request);
  /// Each slot with the figures of all its occupants: what Prometheus is given.
  v1::ListLoopsResponse list_slots();

  void process_connected(ConnectionId id, ProcessInfo info, AskProbe ask) override;
  void segment_offered(ConnectionId id, MappedSegment segment) override;
  void evidence_received(ConnectionId id, ProbeMessage message) override;
  void process_leaving(ConnectionId id, Instant at) override;
  void process_left(ConnectionId id, bool died) override;
  void refused(const Refusal& refusal, std::optional<uid_t> peer) override;
  NextTick tick() override;

 private:
  struct Process {
    ProcessInfo info;
    AskProbe ask;
    std::optional<std::uint32_t> slot;
    std::optional<Instant> left_at;
    std::list<WatchedLoop> loops;
    TaskFolder tasks;
  };
  struct Assignment {
    std::shared_ptr<Detective> detective;  ///< Shared with its loop, while that is attached.
    Nanos clock_ahead;
  };
  struct Departed {
    Instant at;
    v1::Loop loop;
  };

  void span_seen(const v1::Span& span) override;
  void incident_seen(const v1::Incident& incident) override;
  void depths_seen(const LoopIdentity& loop, const DepthReading& reading) override;
  Detective* detective_of(ConnectionId id, const segment::SampleHeader& untrusted);
  void settle(bool hurry);
  void refresh(Process& process);
  void retire(WatchedLoop& loop, const char* state);
  void release(Process& process, const char* state);
  v1::ListLoopsResponse list_attached(const std::function<v1::Loop(const Process&, WatchedLoop&)>& describe);

  Thresholds thresholds_;
  std::vector<Observer*> observers_;
  SpanFeed feed_;
  StackFeed stack_feed_{tick_interval()};

  std::mutex mutex_;
  SlotTable slots_;
  std::map<ConnectionId, Process> processes_;
  std::size_t loops_ = 0;
  std::uint64_t stack_samples_ = 0;
  std::uint64_t dropped_stack_samples_ = 0;
  std::deque<Departed> departed_;
  std::map<std::string, std::uint64_t> refusals_;
  std::pair<Instant, std::string> last_refusal_;
  std::map<std::pair<ConnectionId, std::uint32_t>, Assignment> detectives_;

  Symbolizer symbolizer_;  ///< Last, because its thread uses the rest.
};

}  // namespace loopscope
