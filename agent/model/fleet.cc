#include "agent/model/fleet.h"

namespace loopscope {
namespace {

using namespace std::chrono_literals;
using loopcore::now;

constexpr std::size_t kMostDeparted = 256;

}  // namespace

Fleet::Fleet(Nanos stall_threshold, std::vector<Observer*> observers)
    : stall_threshold_(stall_threshold),
      observers_(std::move(observers)),
      refusals_{{Refusal::kLimit, 0}, {Refusal::kMalformed, 0}, {Refusal::kVersion, 0}} {
  observers_.push_back(&feed_);
}

Nanos Fleet::tick_interval() const { return std::clamp<Nanos>(stall_threshold_ / 5, 1ms, 20ms); }

void Fleet::refresh() {
  const std::lock_guard lock(mutex_);
  for (auto& [id, process] : processes_) refresh(process);
}

v1::ListLoopsResponse Fleet::list_loops(const v1::ListLoopsRequest& request) {
  const std::lock_guard lock(mutex_);
  v1::ListLoopsResponse response = list_attached(&WatchedLoop::describe_own);
  for (const Departed& departed : departed_) {
    if (now() - departed.at <= kLinger) *response.add_loops() = departed.loop;
  }
  auto& loops = *response.mutable_loops();
  const auto is_unwanted = [&](const v1::Loop& loop) { return !matches(request, loop.service_name(), loop.loop()); };
  loops.erase(std::remove_if(loops.begin(), loops.end(), is_unwanted), loops.end());
  return response;
}

v1::ListLoopsResponse Fleet::list_slots() {
  const std::lock_guard lock(mutex_);
  v1::ListLoopsResponse response = list_attached(&WatchedLoop::describe_slot);
  slots_.describe_vacant(now() - kLinger, *response.mutable_loops());
  return response;
}

v1::ListLoopsResponse Fleet::list_attached(v1::Loop (WatchedLoop::*describe)()) {
  v1::ListLoopsResponse response;
  for (auto& [id, process] : processes_) {
    refresh(process);
    for (WatchedLoop& loop : process.loops) *response.add_loops() = (loop.*describe)();
  }
  v1::AgentHealth& health = *response.mutable_agent();
  health.set_version(LOOPSCOPE_VERSION);
  health.set_stall_threshold_seconds(seconds(stall_threshold_));
  health.set_processes(static_cast<std::uint32_t>(processes_.size()));
  health.set_loops(static_cast<std::uint32_t>(loops_));
  health.mutable_refusals()->insert(refusals_.begin(), refusals_.end());
  feed_.describe(health);
  return response;
}

void Fleet::process_connected(ConnectionId id, ProcessInfo info, AskProbe ask) {
  const std::lock_guard lock(mutex_);
  // A process that reconnects at once gets its own slots back.
  for (auto& [other_id, other] : processes_) {
    if (other.left_at && other.info.uid == info.uid && other.info.instance == info.instance) release(other, "detached");
  }
  processes_.emplace(id, Process{std::move(info), std::move(ask)});
}

void Fleet::segment_offered(ConnectionId id, MappedSegment segment) {
  const std::lock_guard lock(mutex_);
  Process& process = processes_.at(id);
  // A worker that has just been replaced must free its slot first.
  for (const WatchedLoop& loop : process.loops) {
    if (!loop.says_it_has_ended()) continue;
    refresh(process);
    break;
  }
  if (loops_ >= kMostLoops) throw Refusal(Refusal::kLimit, std::to_string(kMostLoops) + " loops are attached already");
  if (!process.slot) {
    const std::optional<Notes> notes = read_notes(*segment);
    process.slot = slots_.take_process_slot(process.info.service_name, process.info.uid,
                                            notes ? std::optional(notes->slot.process) : std::nullopt);
  }
  WatchedLoop& loop = process.loops.emplace_back(std::move(segment), process.info, *process.slot,
                                                 WatchedLoop::Surroundings{stall_threshold_, slots_, feed_, *this});
  ++loops_;
  const v1::Loop description = loop.describe_own();
  for (Observer* observer : observers_) observer->loop_attached(description);
}

void Fleet::process_leaving(ConnectionId id, Instant at) {
  const std::lock_guard lock(mutex_);
  Process& process = processes_.at(id);
  process.ask = nullptr;
  process.left_at = at;
  refresh(process);
  if (process.loops.empty()) release(process, "ended");
}

void Fleet::process_left(ConnectionId id, bool died) {
  const std::lock_guard lock(mutex_);
  release(processes_.at(id), died ? "process_died" : "detached");
  processes_.erase(id);
}

void Fleet::refused(const Refusal& refusal, std::optional<uid_t> peer) {
  const std::lock_guard lock(mutex_);
  ++refusals_[refusal.reason()];
  for (Observer* observer : observers_) observer->peer_refused(refusal.what(), peer);
}

void Fleet::tick() {
  const std::lock_guard lock(mutex_);
  for (auto& [id, process] : processes_) {
    refresh(process);
    for (WatchedLoop& loop : process.loops) {
      if (process.ask && loop.wants_accept_queue_measured()) {
        process.ask({segment::RequestKind::kMeasureAcceptQueue, loop.identity().loop_number});
      }
    }
  }
}

void Fleet::span_seen(const v1::Span& span) {
  for (Observer* observer : observers_) observer->span_seen(span);
}

void Fleet::refresh(Process& process) {
  process.loops.remove_if([&](WatchedLoop& loop) {
    loop.refresh(process.left_at.value_or(now()));
    if (loop.has_ended()) retire(loop, "ended");
    return loop.has_ended();
  });
}

void Fleet::retire(WatchedLoop& loop, const char* state) {
  const Instant at = now();
  departed_.push_back({at, loop.retire(state, at)});
  --loops_;
  for (Observer* observer : observers_) observer->loop_left(departed_.back().loop);
  if (departed_.size() > kMostDeparted) departed_.pop_front();
}

void Fleet::release(Process& process, const char* state) {
  for (WatchedLoop& loop : process.loops) retire(loop, state);
  process.loops.clear();
  if (process.slot) slots_.free_process_slot(process.info.service_name, *std::exchange(process.slot, std::nullopt));
}

}  // namespace loopscope
