#pragma once

#include <deque>
#include <map>

#include "agent/fleet/pace.h"
#include "agent/fleet/watched_loop.h"
#include "agent/profile/stack_table.h"
#include "agent/symbols/symbolizer.h"

namespace loopscope {

/// Every process and loop that one agent watches. It belongs to the reader thread: others reach it through the inbox,
/// and hear from it through `publish`, which must not wait.
class Fleet final : public ProbeEvents {
 public:
  static constexpr std::size_t kMostLoops = 4096;
  static constexpr std::size_t kMostLoopsOfAProcess = 1024;
  /// How long an exited loop's last counts stay: several of even the slowest scrape intervals.
  static constexpr std::chrono::minutes kLinger{5};

  Fleet(Thresholds thresholds, Inbox& inbox, Publish publish, ServiceChoice services = {});

  /// Its figures are from `since` or later. All who ask before it is made get the same one.
  std::shared_ptr<const FleetSnapshot> snapshot(Counting counting, Instant since);
  /// The probes know of them when this returns.
  void set_wishes(ClientWishes wishes);
  /// Reports every incident that is over, without the usual wait for late evidence. For when no more ticks will come.
  void conclude();

  void process_connected(ConnectionId id, ProcessInfo info, AskProbe ask) override;
  void segment_offered(ConnectionId id, SegmentReader segment) override;
  void file_received(ConnectionId id, ProcessFiles::Kind kind, PassedFile untrusted) override {
    processes_.at(id).watched->files.take(kind, std::move(untrusted));
  }
  void evidence_received(ConnectionId id, std::variant<SampleReply, SymbolWork> evidence) override;
  void process_leaving(ConnectionId id, Instant at) override;
  void process_left(ConnectionId id, bool died) override;
  void refused(const Refusal& refusal, std::optional<uid_t> peer) override {
    publish_(Refused{refusal.reason(), refusal.what(), peer});
  }
  NextTick tick() override;

 private:
  struct Process {
    ProcessInfo info;
    AskProbe ask;
    std::shared_ptr<WatchedProcess> watched;
    std::optional<std::uint32_t> slot{};
    std::optional<Instant> left_at{};
    std::optional<Instant> died_at{};   ///< While its status is waited for.
    std::vector<WatchedLoop*> loops{};  ///< Those that are attached.
  };

  WatchedLoop* find(ConnectionId id, const SampleTime& time);
  void sample_resolved(ConnectionId id, Sample sample);
  [[nodiscard]] bool is_profiled(const LoopIdentity& loop) const;
  void read(Process& process);
  bool may_doze();
  void report(bool is_in_hurry);
  void retire(WatchedLoop& loop, Outcome how);
  void release(Process& process, Outcome how);
  void forget(ConnectionId id, Outcome how);
  void forget_the_dead(Instant died_by);

  Thresholds thresholds_;
  Inbox& inbox_;
  Publish publish_;
  ServiceChoice services_;
  Pace pace_;
  ClientWishes wishes_;
  SlotTable slots_;
  StackTable stacks_;
  Instant last_tick_;
  bool wants_waking_ = false;
  bool is_dozing_ = false;
  Nanos tick_length_{};  ///< A profile's sample stands for this much.
  std::map<ConnectionId, Process> processes_;
  std::map<std::pair<ConnectionId, std::uint32_t>, WatchedLoop> loops_;
  std::deque<std::shared_ptr<const LoopSnapshot>> departed_;
  FleetSnapshot figures_{};  ///< It has no loops.
  std::map<Counting, std::pair<Instant, std::weak_ptr<const FleetSnapshot>>> last_snapshots_;
  Symbolizer symbolizer_;
};

}  // namespace loopscope
