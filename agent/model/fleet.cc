#include "agent/model/fleet.h"

namespace loopscope {
namespace {

using namespace std::chrono_literals;
using loopcore::now;

constexpr std::size_t kMostDeparted = 256;

}  // namespace

Fleet::Fleet(Thresholds thresholds, std::vector<Observer*> observers)
    : thresholds_(thresholds),
      observers_(std::move(observers)),
      refusals_{{Refusal::kLimit, 0}, {Refusal::kMalformed, 0}, {Refusal::kVersion, 0}},
      symbolizer_([this](ConnectionId id, const segment::SampleHeader& untrusted, StackSample sample) {
        const std::lock_guard lock(mutex_);
        ++stack_samples_;
        Detective* detective = detective_of(id, untrusted);
        if (detective == nullptr) return;
        stack_feed_.stack_seen(detective->loop(), sample);
        detective->add(untrusted.iteration_since, std::move(sample));
      }) {
  observers_.push_back(&feed_);
}

Nanos Fleet::tick_interval() const {
  return std::clamp<Nanos>(std::min(thresholds_.stall / 5, thresholds_.sample_after / 2), 1ms, 20ms);
}

void Fleet::refresh() {
  const std::lock_guard lock(mutex_);
  for (auto& [id, process] : processes_) refresh(process);
}

v1::ListLoopsResponse Fleet::list_loops(const v1::ListLoopsRequest& request) {
  const std::lock_guard lock(mutex_);
  v1::ListLoopsResponse response = list_attached([](const Process& process, WatchedLoop& loop) {
    v1::Loop description = loop.describe_own();
    loop.add_gaps(process.tasks.was_passed(), description);
    return description;
  });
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
  v1::ListLoopsResponse response =
      list_attached([](const Process&, WatchedLoop& loop) { return loop.describe_slot(); });
  slots_.describe_vacant(now() - kLinger, *response.mutable_loops());
  return response;
}

v1::ListLoopsResponse Fleet::list_attached(const std::function<v1::Loop(const Process&, WatchedLoop&)>& describe) {
  v1::ListLoopsResponse response;
  for (auto& [id, process] : processes_) {
    refresh(process);
    for (WatchedLoop& loop : process.loops) *response.add_loops() = describe(process, loop);
  }
  v1::AgentHealth& health = *response.mutable_agent();
  health.set_version(LOOPSCOPE_VERSION);
  health.set_stall_threshold_seconds(seconds(thresholds_.stall));
  health.set_processes(static_cast<std::uint32_t>(processes_.size()));
  health.set_stack_samples(stack_samples_);
  health.set_dropped_stack_samples(dropped_stack_samples_);
  health.set_loops(static_cast<std::uint32_t>(loops_));
  health.mutable_refusals()->insert(refusals_.begin(), refusals_.end());
  if (now() - last_refusal_.first < 1min) health.set_recent_refusal(last_refusal_.second);
  for (Observer* observer : observers_) observer->describe(health);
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
  if (process.loops.size() >= kMostLoopsOfAProcess) {
    throw Refusal(Refusal::kLimit, "it has " + std::to_string(kMostLoopsOfAProcess) + " loops attached already");
  }
  if (detectives_.contains({id, segment->identity.loop_number}))
    throw Refusal(Refusal::kMalformed, "it offered one loop twice");
  if (!process.slot) {
    const std::optional<Notes> notes = read_notes(*segment);
    process.slot = slots_.take_process_slot(process.info.service_name, process.info.uid,
                                            notes ? std::optional(notes->slot.process) : std::nullopt);
  }
  WatchedLoop& loop = process.loops.emplace_back(std::move(segment), process.info, *process.slot,
                                                 WatchedLoop::Surroundings{thresholds_, slots_, feed_, *this});
  ++loops_;
  detectives_.try_emplace({id, loop.identity().loop_number}, loop.detective(), process.info.clock_ahead);
  const v1::Loop description = loop.describe_own();
  for (Observer* observer : observers_) observer->loop_attached(description);
}

void Fleet::evidence_received(ConnectionId id, ProbeMessage message) {
  using segment::MessageKind;
  const std::lock_guard lock(mutex_);
  const auto header = message.as<segment::SampleHeader>();
  switch (header->kind) {
    case MessageKind::kTasks: processes_.at(id).tasks = TaskFolder(std::move(message.file)); return;
    case MessageKind::kModule:
    case MessageKind::kSourceMap: symbolizer_.take(id, processes_.at(id).info.uid, std::move(message)); return;
    case MessageKind::kPulse:
      if (Detective* detective = detective_of(id, *header)) {
        detective->add(*message.as<segment::Pulse>());
        stack_feed_.pulse_seen(detective->loop(), bounded(header->at));
      }
      return;
    case MessageKind::kScriptStack:
    case MessageKind::kNativeStack:
      if (Detective* detective = detective_of(id, *header)) {
        if (symbolizer_.take(id, processes_.at(id).info.uid, std::move(message))) {
          detective->stack_expected(header->iteration_since);
        } else {
          ++dropped_stack_samples_;
        }
      }
      return;
    default: throw Refusal(Refusal::kMalformed, "it sent an unknown message");
  }
}

Detective* Fleet::detective_of(ConnectionId id, const segment::SampleHeader& untrusted) {
  const auto found = detectives_.find({id, untrusted.loop_number});
  return found == detectives_.end() ? nullptr : found->second.detective.get();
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
  symbolizer_.forget(id);
}

void Fleet::refused(const Refusal& refusal, std::optional<uid_t> peer) {
  const std::lock_guard lock(mutex_);
  ++refusals_[refusal.reason()];
  last_refusal_ = {now(), refusal.what()};
  for (Observer* observer : observers_) observer->peer_refused(refusal.what(), peer);
}

Fleet::NextTick Fleet::tick() {
  const std::lock_guard lock(mutex_);
  Instant next_stall = Instant::max();
  for (auto& [id, process] : processes_) {
    refresh(process);
    if (!process.ask) continue;
    for (WatchedLoop& loop : process.loops) {
      const std::uint32_t number = loop.identity().loop_number;
      if (const auto kind = loop.investigate(process.tasks, stack_feed_.wants(loop.identity())))
        process.ask({*kind, number});
      next_stall = std::min(next_stall, loop.would_stall_at());
      if (loop.wants_accept_queue_measured()) process.ask({segment::RequestKind::kMeasureAcceptQueue, number});
    }
  }
  settle(false);
  return {!detectives_.empty(), next_stall};
}

void Fleet::conclude() {
  symbolizer_.wait_until_idle(5s);
  const std::lock_guard lock(mutex_);
  settle(true);
}

void Fleet::settle(bool hurry) {
  const Instant at = now();
  std::erase_if(detectives_, [&](const auto& entry) {
    const auto& [detective, clock_ahead] = entry.second;
    return !detective->settle(at + clock_ahead, hurry) && detective.use_count() == 1;
  });
}

void Fleet::incident_seen(const v1::Incident& incident) {
  for (Observer* observer : observers_) observer->incident_seen(incident);
}

void Fleet::span_seen(const v1::Span& span) {
  for (Observer* observer : observers_) observer->span_seen(span);
}

void Fleet::depths_seen(const LoopIdentity& loop, const DepthReading& reading) {
  for (Observer* observer : observers_) observer->depths_seen(loop, reading);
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
