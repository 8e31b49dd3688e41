#include "agent/fleet/fleet.h"

namespace loopscope {

using loopcore::now;

constexpr Nanos kQuietAfter = 2s;
constexpr Nanos kDozeFor = 500ms;
// Of what the kernel says of a process: for when it dies, and for a client.
constexpr Nanos kRefreshEvery = 1s;
constexpr Nanos kFreshFor = 100ms;
constexpr Nanos kWaitForStatus = 100ms;
constexpr Nanos kNotableWait = 10ms;

/// A native stack that the probe has taken of itself begins with its own frames, and with libuv's.
static Stack from_submission(const Stack& stack) {
  const auto is_probes = [](const Frame& it) {
    const Function& function = *it.function;
    return function.module &&
           (is_foreign_module(*function.module, function.is_in_program) || function.name.starts_with("loopcore::"));
  };
  const auto first = std::ranges::find_if_not(stack, is_probes);
  return {first == stack.begin() ? first : std::prev(first), stack.end()};
}

Fleet::Fleet(Thresholds thresholds, Inbox& inbox, Publish publish, ServiceChoice services)
    : thresholds_(thresholds),
      inbox_(inbox),
      publish_(std::move(publish)),
      services_(std::move(services)),
      symbolizer_([this](ConnectionId id, Sample sample) {
        inbox_.post([this, id, sample = std::move(sample)] { sample_resolved(id, sample); });
      }) {}

// ---- Each tick: read, inspect, report

Fleet::NextTick Fleet::tick() {
  const Instant start = now();
  const Instant last = std::exchange(last_tick_, start);
  const Nanos since_last = is_dozing_ ? thresholds_.busy_tick() : start - last;
  tick_length_ = std::min(since_last, 2 * thresholds_.tick());
  pace_.observe(start, loops_.empty() ? 0ns : since_last - thresholds_.tick());
  figures_.thinning = pace_.thinning();
  forget_the_dead(start - kWaitForStatus);
  Instant next = Instant::max();
  for (auto& [id, process] : processes_) {
    read(process);
    if (process.left_at || process.loops.empty()) continue;
    process.watched->files.refresh(start, start - kRefreshEvery);
    for (WatchedLoop* loop : process.loops) {
      loop->inspect(since_last, is_profiled(*loop->loop()), pace_.thinning(), process.ask);
      if (pace_.thinning() > 1) continue;
      const Reading& reading = loop->reading();
      const Instant stalls_at = reading.since + thresholds_.stall;
      if (reading.in_progress && stalls_at > reading.at) next = std::min(next, stalls_at);
      if (reading.in_progress || start - reading.since < kQuietAfter)
        next = std::min(next, start + thresholds_.busy_tick());
    }
  }
  report(false);
  is_dozing_ = may_doze();
  figures_.tick_duration.observe(now() - start);
  if (is_dozing_) return {true, start + thresholds_.busy_tick(), start + kDozeFor};
  return {!loops_.empty(), next};
}

/// While every loop is in a long wait, and each will say when that ends.
bool Fleet::may_doze() {
  const bool is_quiet = !loops_.empty() && wishes_.profiles.empty() && !thresholds_.follows_all &&
                        std::ranges::all_of(loops_, [](const auto& it) { return it.second.is_at_rest(); }) &&
                        std::ranges::none_of(processes_, [](const auto& it) { return it.second.left_at.has_value(); });
  if (!std::exchange(wants_waking_, is_quiet) && !is_quiet) return false;
  bool will_all_wake = is_quiet;
  for (auto& [key, loop] : loops_) will_all_wake &= loop.set_wants_waking(is_quiet);
  return will_all_wake;
}

void Fleet::read(Process& process) {
  std::erase_if(process.loops, [&](WatchedLoop* loop) {
    if (is_dozing_) loop->skip_until(now() - thresholds_.busy_tick());
    Nanos least_span = Nanos::max();
    for (const auto& [filter, least] : wishes_.spans) {
      if (filter.matches(*loop->loop())) least_span = std::min(least_span, least);
    }
    loop->read(process.left_at.value_or(now()), least_span);
    if (loop->reading().state == LoopState::kEnded) retire(*loop, Outcome::kEnded);
    return !loop->is_attached();
  });
}

void Fleet::report(bool is_in_hurry) {
  const Instant at = now();
  for (auto entry = loops_.begin(); entry != loops_.end();) {
    entry = entry->second.report(at, is_in_hurry) ? std::next(entry) : loops_.erase(entry);
  }
}

bool Fleet::is_profiled(const LoopIdentity& loop) const {
  return std::ranges::any_of(wishes_.profiles, [&](const LoopFilter& filter) { return filter.matches(loop); });
}

// ---- For other threads

std::shared_ptr<const FleetSnapshot> Fleet::snapshot(Counting counting, Instant since) {
  auto& [taken_at, last] = last_snapshots_[counting];
  if (auto shared = last.lock(); shared && taken_at >= since) return shared;
  taken_at = now();
  const auto snapshot = std::make_shared<FleetSnapshot>(figures_);
  snapshot->loops.reserve(figures_.attached);
  for (auto& [id, process] : processes_) {
    read(process);
    ProcessFiles& files = process.watched->files;
    if (!process.left_at) files.refresh(taken_at, taken_at - kFreshFor);
    for (WatchedLoop* loop : process.loops) {
      snapshot->loops.push_back(loop->snapshot(counting));
      if (!files.has_tasks()) snapshot->loops.back().failed_checks |= kNoProc;
    }
  }
  report(false);
  snapshot->attached = figures_.attached;
  snapshot->processes = static_cast<std::size_t>(
      std::ranges::count_if(processes_, [this](const auto& it) { return services_.takes(it.second.info); }));
  if (counting == Counting::kBySlot) slots_.add_vacant(taken_at - kLinger, snapshot->loops);
  for (const auto& departed : departed_) {
    if (counting == Counting::kByLoop && departed->at >= taken_at - kLinger) snapshot->loops.push_back(*departed);
  }
  last = snapshot;
  return snapshot;
}

void Fleet::set_wishes(ClientWishes wishes) {
  wishes_ = std::move(wishes);
  for (auto& [id, process] : processes_) read(process);
}

void Fleet::conclude() {
  symbolizer_.wait_until_idle(5s);
  inbox_.run_tasks();
  forget_the_dead(now());
  report(true);
}

// ---- What probes do

void Fleet::process_connected(ConnectionId id, ProcessInfo info, AskProbe ask) {
  // A process that reconnects at once gets its own slots back.
  for (auto& [other_id, other] : processes_) {
    if (other.left_at && other.info.uid == info.uid && other.info.instance == info.instance)
      release(other, Outcome::kDetached);
  }
  constexpr std::size_t kMostLeftOut = 16;
  if (!services_.takes(info) && figures_.left_out.size() < kMostLeftOut) figures_.left_out.insert(info.service_name);
  if (info.role >= Role::kPm2Daemon) figures_.is_pm2_unwatched = info.role == Role::kClientOfUnwatchedPm2;
  const PoolUse pool(std::min(kNotableWait, thresholds_.stall / 2));
  processes_.emplace(id,
                     Process{std::move(info), std::move(ask), std::make_shared<WatchedProcess>(WatchedProcess{pool})});
}

void Fleet::segment_offered(ConnectionId id, SegmentReader segment) {
  Process& process = processes_.at(id);
  if (!services_.takes(process.info)) return;
  // A worker that has just been replaced must free its slot first.
  if (std::ranges::any_of(process.loops, &WatchedLoop::says_it_has_ended)) read(process);
  if (figures_.attached >= kMostLoops)
    throw Refusal(Refusal::kLimit, std::to_string(kMostLoops) + " loops are attached already");
  if (process.loops.size() >= kMostLoopsOfAProcess) {
    throw Refusal(Refusal::kLimit, "it has " + std::to_string(kMostLoopsOfAProcess) + " loops attached already");
  }
  const std::pair key(id, segment.identity().loop_number);
  const auto [entry, is_new] = loops_.try_emplace(
      key, std::move(segment), process.slot, WatchedLoop::Surroundings{thresholds_, slots_, publish_, process.watched});
  if (!is_new) throw Refusal(Refusal::kMalformed, "it offered one loop twice");
  process.loops.push_back(&entry->second);
  ++figures_.attached;
  publish_(std::make_shared<const LoopSnapshot>(entry->second.snapshot(Counting::kByLoop)));
}

void Fleet::evidence_received(ConnectionId id, std::variant<SampleReply, SymbolWork> evidence) {
  if (const auto* reply = std::get_if<SampleReply>(&evidence)) {
    WatchedLoop* loop = find(id, reply->time);
    if (loop != nullptr) loop->add(*reply);
    if (loop != nullptr && is_profiled(*loop->loop())) publish_(SampleSeen{loop->loop(), tick_length_, nullptr});
    return;
  }
  auto& work = std::get<SymbolWork>(evidence);
  const auto* native = std::get_if<NativeSample>(&work);
  const auto* script = std::get_if<ScriptSample>(&work);
  const Sample* sample = script != nullptr ? &script->sample : nullptr;
  if (native != nullptr && !native->is_part) sample = &native->sample;
  WatchedLoop* loop = sample != nullptr ? find(id, sample->time) : nullptr;
  if (sample != nullptr && loop == nullptr) return;
  const bool is_awaited = sample != nullptr && !sample->is_periodic && sample->job == 0;
  if (!symbolizer_.take(id, processes_.at(id).info.uid, std::move(work))) {
    ++figures_.dropped_stack_samples;
  } else if (is_awaited) {
    loop->sample_expected();
  }
}

void Fleet::sample_resolved(ConnectionId id, Sample sample) {
  ++figures_.stack_samples;
  WatchedLoop* loop = find(id, sample.time);
  if (loop == nullptr) return;
  if (sample.stack) sample.stack = stacks_.intern(sample.job != 0 ? from_submission(*sample.stack) : *sample.stack);
  if (sample.stack && sample.questions > 0 && is_profiled(*loop->loop()))
    publish_(SampleSeen{loop->loop(), tick_length_ * sample.questions, sample.stack});
  loop->add(sample);
  loop->report(now(), false);
}

WatchedLoop* Fleet::find(ConnectionId id, const SampleTime& time) {
  const auto found = loops_.find({id, time.loop_number});
  return found == loops_.end() ? nullptr : &found->second;
}

void Fleet::process_leaving(ConnectionId id, Instant at) {
  Process& process = processes_.at(id);
  process.left_at = at;
  read(process);
  if (process.loops.empty()) release(process, Outcome::kEnded);
}

void Fleet::process_left(ConnectionId id, bool died) {
  // Only its status tells a process that was killed for memory from one that was stopped because another was.
  const ProcessFiles& files = processes_.at(id).watched->files;
  if (died && !processes_.at(id).loops.empty() && files.was_killed_for_memory(now()) && !files.wait_status()) {
    processes_.at(id).died_at = now();
  } else {
    forget(id, died ? Outcome::kProcessDied : Outcome::kDetached);
  }
}

void Fleet::forget_the_dead(Instant died_by) {
  for (auto next = processes_.begin(); next != processes_.end();) {
    const auto& [id, process] = *next++;
    if (process.died_at && *process.died_at <= died_by) forget(id, Outcome::kProcessDied);
  }
}

void Fleet::forget(ConnectionId id, Outcome how) {
  release(processes_.at(id), how);
  processes_.erase(id);
  symbolizer_.forget(id);
}

void Fleet::retire(WatchedLoop& loop, Outcome how) {
  constexpr std::size_t kMostDeparted = 256;
  publish_(departed_.emplace_back(std::make_shared<const LoopSnapshot>(loop.retire(now(), how))));
  if (departed_.size() > kMostDeparted) departed_.pop_front();
  --figures_.attached;
}

void Fleet::release(Process& process, Outcome how) {
  for (WatchedLoop* loop : std::exchange(process.loops, {})) retire(*loop, how);
  if (process.slot) slots_.free_process_slot(process.info.service_name, *std::exchange(process.slot, std::nullopt));
}

}  // namespace loopscope
