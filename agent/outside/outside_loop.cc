#include "agent/outside/outside_loop.h"

#include <sys/mman.h>

#include "agent/ingest/probe_message.h"

namespace loopscope {
namespace {

using loopcore::now;
using Activity = Isolate::Activity;

constexpr Nanos kSampleEvery = 10ms;
constexpr std::uint32_t kCrowd = 10;

/// What comes out of another process is checked as a probe's message would be.
auto checked(const auto& message, const void* end = nullptr) {
  const auto* start = reinterpret_cast<const char*>(&message);
  return parse_evidence({{start, end != nullptr ? static_cast<const char*>(end) : start + sizeof message}}, 0ns);
}

SourceMapFile open_map(const OutsideProcess& process, const loopcore::node::SourceMaps::Place& place) {
  auto map = std::get<SourceMapFile>(std::get<SymbolWork>(checked(place.message)));
  map.file = place.path.empty() ? passed_file(memfd_create("source-map", MFD_CLOEXEC)) : process.open_own(place.path);
  if (place.path.empty()) (void)!write(*map.file, place.data_url.data(), place.data_url.size());
  return map;
}

}  // namespace

OutsideLoop::OutsideLoop(LoopRef identity, const FoundLoop& found, const Surroundings& around)
    : identity_(std::move(identity)),
      found_(found),
      around_(around),
      thread_(around.process, around.files, found.thread) {
  if (found.isolate != 0) isolate_.emplace(around.process, around.modules, found.isolate, found.stack);
}

bool OutsideLoop::look() {
  const Instant at = now();
  const auto loop = has_ended_ ? std::nullopt : LibuvLoop::at(found_.loop, at + identity_->process.clock_ahead);
  has_ended_ = !loop || !thread_.look(at);
  if (!loop || has_ended_) return false;
  if (!first_) std::tie(first_, first_at_, reading_.at) = std::tuple(loop, at, at);

  const Activity activity = loop->is_waited_for(thread_.sleep()) ? Activity::kNoScript
                            : isolate_                           ? isolate_->activity()
                                                                 : Activity::kScript;
  const LoopState state = state_of(*loop, activity, at);
  const Nanos passed = at - reading_.at;
  if (state == LoopState::kWaiting || state == LoopState::kOutside) seen_waiting_ += passed;
  if (state == LoopState::kParked) seen_parked_ += passed;
  follow_iterations(*loop, state, at);

  if (reading_.in_progress) extend(*reading_.in_progress, activity, passed);
  stalls_.observe(reading_, lifecycle_);
  if (stalls_.is_running_long(reading_)) {
    const bool is_due =
        reading_.in_progress.value().duration >= around_.thresholds.stall / 2 && at - sampled_at_ >= kSampleEvery;
    if (is_due) sample(activity == Activity::kCollecting);
    stalls_.inspect(reading_, thread_.reading());
  }
  return true;
}

void OutsideLoop::extend(Iteration& iteration, Activity activity, Nanos passed) {
  const Instant at = reading_.at;
  iteration.duration = at - iteration.start;
  owed_[thread_.sleep() ? 1 : 0] += std::min(passed, iteration.duration);

  // Of what came before the first look, it is taken to have had the same share.
  if (activity == Activity::kCollecting) gc_ += passed;
  const double gc_share = gc_ > 0ns ? seconds(gc_) / seconds(at - std::max(iteration.start, first_at_)) : 0;
  iteration.gc = std::chrono::duration_cast<Nanos>(iteration.duration * std::min(gc_share, 1.0));

  // libuv counts an iteration's events only at its end. Until then, a crowd is known from the iteration before.
  if (isolate_ && isolate_->has_moved_on()) {
    callback_since_ = at;
    iteration.callbacks += reading_.depths[Queue::kReadyIo] >= kCrowd ? 1 : 0;
  }
  iteration.longest_callback.duration = std::max(iteration.longest_callback.duration, at - callback_since_);
  if (iteration.callbacks > 0) iteration.phases[Phase::kPoll] = iteration.duration;
}

LoopState OutsideLoop::state_of(const LibuvLoop& loop, Activity activity, Instant at) {
  const char state = thread_.reading().state;
  if (!found_.is_running) return LoopState::kOutside;
  if (state == 'T' || (thread_.sleep() && thread_.is_frozen())) return LoopState::kBusy;
  if (loop.is_in_wait || loop.is_waited_for(thread_.sleep())) return LoopState::kWaiting;
  const bool has_work =
      loop.is_timer_referenced && loop.timer_due && *loop.timer_due <= at + identity_->process.clock_ahead;
  return activity == Activity::kInAtomicsWait && identity_->slot.loop != 0 && !has_work ? LoopState::kParked
                                                                                        : LoopState::kBusy;
}

void OutsideLoop::follow_iterations(const LibuvLoop& loop, LoopState state, Instant at) {
  const std::optional<LibuvLoop> last = std::exchange(last_, loop);
  const bool has_polled = last && loop.has_polled_since(*last, around_.thresholds.stall);
  found_.is_running |= has_polled;
  if (has_polled) not_before_ = reading_.at;
  if (state != LoopState::kBusy || loop.is_waited_for(thread_.sleep()) || thread_.reading().state == 'T')
    not_before_ = at;
  // A thread that has been woken and has no core yet still has the time from before its wait.
  const bool is_unsure = not_before_ == Instant{} && !thread_.sleep() && !thread_.has_kept_running();
  if (is_unsure && at - first_at_ > around_.thresholds.stall) not_before_ = first_at_;
  reading_.stalls.clear();
  if (reading_.in_progress && (has_polled || state != LoopState::kBusy)) {
    const auto events = static_cast<std::uint32_t>(loop.events - events_before_);
    reading_.depths[Queue::kReadyIo] = events;
    if (stalls_.is_running_long(reading_)) stalls_.inspect(reading_, std::nullopt);
    Iteration& ended = reading_.stalls.emplace_back(*std::exchange(reading_.in_progress, std::nullopt));
    ended.callbacks = events;
    if (events > 0) ended.phases[Phase::kPoll] = ended.duration;
  }
  if (state == LoopState::kBusy && !reading_.in_progress && !is_unsure) {
    // libuv notes the time as each wait ends, which tells how long a loop had been blocked before the first look.
    const Instant polled = loop.time - identity_->process.clock_ahead + 1ms;
    reading_.since = std::clamp(polled, not_before_, at);
    reading_.in_progress = Iteration{reading_.since, at - reading_.since};
    if (isolate_) isolate_->note_callback();
    std::tie(callback_since_, events_before_, gc_, owed_) =
        std::tuple(reading_.since, loop.events, 0ns, decltype(owed_){});
  }
  std::tie(reading_.at, reading_.state) = std::pair(at, state);
}

void OutsideLoop::sample(bool is_in_gc) {
  const std::optional<loopcore::Sleep> sleep = thread_.sleep();
  Nanos& owed = owed_[sleep ? 1 : 0];
  segment::SampleHeader header{.kind = segment::MessageKind::kSampleReply,
                               .loop_number = identity_->loop_number,
                               .iteration_since = reading_.since,
                               .at = reading_.at,
                               .weight = owed,
                               .wait = sleep ? sleep->wait(is_in_gc) : Wait::kNone,
                               .on_cpu = thread_.reading().on_cpu};
  const bool is_held = sleep && (thread_.is_frozen() || loopcore::v8::is_in_debugger(*sleep));
  const segment::SampleReply reply{header, sleep ? sleep->system_call : -1, is_held ? 1U : 0U,
                                   sleep ? sleep->stream() : 0};
  if (reading_.at - replied_at_ >= kSampleEvery) {
    stalls_.add(std::get<SampleReply>(checked(reply)));
    replied_at_ = reading_.at;
  }

  if (!thread_.may_be_held()) return;
  if (isolate_) isolate_->find_new_code();
  const auto native = std::make_unique<segment::NativeStack>();
  std::size_t size = 0;
  bool has_script = false;
  const auto copy = [&](const segment::NativeStack& thread) {
    std::tie(native->pc, native->has_all_registers, native->registers) =
        std::tuple(thread.pc, thread.has_all_registers, thread.registers);
    const std::uintptr_t top = thread.registers[loopcore::platform::kStackPointer];
    has_script = isolate_ && isolate_->walk(thread);
    const std::size_t wanted = has_script ? isolate_->native_until() - top : native->bytes.size();
    if (wanted <= native->bytes.size()) size = loopcore::read_memory(top, native->bytes.data(), wanted);
  };
  if (!thread_.hold(copy, around_.deadline)) return;
  if (isolate_) isolate_->count_refills(reading_);
  native->header = header;
  std::tie(owed, sampled_at_) = std::pair(0ns, reading_.at);
  send_stack(*native, size, has_script);
}

void OutsideLoop::send_stack(segment::NativeStack& native, std::size_t size, bool has_script) {
  const auto* start = reinterpret_cast<const std::uint64_t*>(native.bytes.data());
  std::vector<std::uint64_t> words(start, start + size / sizeof *start);
  words.push_back(native.pc);
  // A native program may leave uv_run and come back.
  const loopcore::Extent run = around_.modules.symbol("uv_run");
  if (!isolate_ && run.start != 0 && size > 0 && size < native.bytes.size())
    found_.is_running = std::ranges::any_of(words, [&](std::uint64_t word) { return run.holds(word); });
  // Under a script, Node's own native code says nothing that the name of the call does not.
  const auto is_in_addon = [&](std::uint64_t word) {
    const loopcore::Mapping* code = around_.modules.mapping_at(word);
    return code != nullptr && code->is_executable && code->path.ends_with(".node");
  };
  if (!has_script || std::ranges::any_of(words, is_in_addon)) {
    for (ModuleFile& file : around_.modules.take_files(words)) around_.resolve(std::move(file));
    native.header.kind = has_script ? segment::MessageKind::kNativePart : segment::MessageKind::kNativeStack;
    around_.resolve(std::get<SymbolWork>(checked(native, native.bytes.data() + size)));
  }
  if (!has_script) return;
  const auto script = std::make_unique<segment::ScriptStack>();
  script->header = native.header;
  script->header.kind = segment::MessageKind::kScriptStack;
  const std::size_t count = isolate_.value().name(*script);
  for (const auto& place : isolate_.value().take_source_maps()) around_.resolve(open_map(around_.process, place));
  around_.resolve(std::get<SymbolWork>(checked(*script, script->frames.data() + count)));
}

void OutsideLoop::conclude(const std::function<void(Event)>& publish) {
  if (!first_ || !last_) return;
  const Instant at = reading_.at;
  // Time that no stack was had for still counts, so that a few stacks do not seem to be all.
  stalls_.add(Sample{.time = {identity_->loop_number, reading_.since, at}, .weight = owed_[0] + owed_[1]});
  const Outcome outcome = has_ended_ ? Outcome::kEnded : Outcome::kOpen;
  if (has_ended_) stalls_.loop_left(at, outcome);
  std::vector<Incident> incidents;
  lifecycle_.report(at, true, incidents);
  for (Incident& incident : incidents) {
    incident.timeline.reset();
    incident.depths = {};
    publish(std::make_shared<const Incident>(std::move(incident)));
  }

  const Nanos whole = at - first_at_;
  const Nanos waited = first_->idle && last_->idle ? *last_->idle - *first_->idle : seen_waiting_;
  const Nanos idle = std::clamp(waited + seen_parked_, 0ns, whole);
  LoopSnapshot snapshot{identity_, {}, outcome, at, reading_.state, {}, reading_.in_progress, stalls_.stalled_in()};
  snapshot.totals.agent.idle_nanos = idle.count();
  snapshot.totals.agent.busy_nanos = (whole - idle).count();
  snapshot.totals.iterations = last_->polls.value_or(0) - first_->polls.value_or(0);
  for (const auto& [cause, duration] : stalls_.take_ended()) {
    ++snapshot.totals.agent.stalls[cause];
    snapshot.totals.agent.stall_duration.observe(duration);
  }
  snapshot.failed_checks = isolate_ && isolate_->is_unknown() ? kUnknownHeap : 0U;
  snapshot.is_last = true;
  publish(std::make_shared<const LoopSnapshot>(std::move(snapshot)));
}

}  // namespace loopscope
