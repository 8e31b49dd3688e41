#include "loopcore/probe/stack_sampler.h"

#include <fcntl.h>

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

namespace loopcore {
namespace {

using namespace std::chrono_literals;
using segment::MessageKind;
using segment::SampleHeader;

/// A signal can come no more often than the kernel's tick, and this is the usual one.
constexpr Nanos kLookEvery = 4ms;
constexpr Nanos kFollowFor = 30ms;
/// A thread that has not used the CPU for this long has gone to sleep, and may do anything with the signal by then.
constexpr Nanos kWaitForSignal = 100ms;

bool is_starting(const segment::Segment& segment) {
  return segment.progress.phase == static_cast<std::uint64_t>(segment::Phase::kStartup);
}

}  // namespace

StackSampler::StackSampler(segment::Segment& segment) : segment_(segment) {
  segment_.progress.thread = static_cast<std::uint32_t>(platform::thread_id());
  open_system_call_file();  // Now, because it cannot be opened once the program has dropped its privileges.
}

void StackSampler::open_system_call_file() {
  thread_ = static_cast<pid_t>(segment_.progress.thread.load());
  periodic_.cancel();
  const std::string path = "/proc/self/task/" + std::to_string(thread_) + "/syscall";
  system_call_file_.reset(Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)));
  report_check(segment_, segment::kNoProc, system_call_file_.get() < 0);
}

void StackSampler::serve(const Outbox& outbox, bool follows) {
  if (thread_ != static_cast<pid_t>(segment_.progress.thread.load())) open_system_call_file();
  auto header = sample_header(segment_, MessageKind::kSampleReply);
  if (!header) return;
  if (follows) std::tie(followed_, followed_until_) = std::pair(header->iteration_since, header->at + kFollowFor);
  header->requests = 1;
  collect(outbox);
  look(outbox, *header);
}

void StackSampler::profile(const Outbox& outbox, bool looks_for_sleep) {
  if (thread_ != static_cast<pid_t>(segment_.progress.thread.load())) open_system_call_file();
  if (const auto copy = periodic_.collect(); copy && copy->native.header.at != Instant{}) {
    copy->native.header.is_periodic = 1;
    send(outbox, copy);
  }
  if (periodic_.is_overdue()) periodic_.cancel();
  // A program that wants the signal for itself takes it while it starts.
  if (periodic_.asked_at() == Instant{} && !is_starting(segment_)) {
    // A thread blocks signals for a moment in a handler, or to fork.
    // Reading its mask is slow, so while all is well that is done at every sixteenth sample.
    const bool reads_mask = refusals_ > 0 || periodic_samples_asked_++ % 16 == 0;
    refusals_ = RunningStack::can_signal(thread_, reads_mask) ? 0 : refusals_ + 1;
    if (refusals_ == 0 || refusals_ > 8) report_check(segment_, segment::kSignalTaken, refusals_ > 0);
    if (refusals_ == 0) periodic_.ask(thread_, segment_, new_copy(), true);
  }

  auto header = looks_for_sleep ? sample_header(segment_, MessageKind::kNativeStack) : std::nullopt;
  const std::optional<Sleep> sleep = header ? read_sleep() : std::nullopt;
  if (!header || !sleep || (source_ != nullptr && source_->is_in_debugger(*sleep))) return;
  header->wait = sleep->wait(segment_.progress.gc_since.load() != Instant{});
  header->is_periodic = 1;
  sample_from_outside(outbox, *header, sleep);
}

Instant StackSampler::go_on(const Outbox& outbox) {
  collect(outbox);
  const bool awaits_host = source_ != nullptr && source_->collect();
  if (followed_until_ != Instant{} && now() >= last_look_ + kLookEvery) {
    const auto header = sample_header(segment_, MessageKind::kSampleReply);
    if (header && header->iteration_since == followed_ && header->at < followed_until_) {
      look(outbox, *header);
    } else {
      followed_until_ = {};
    }
  }
  if (followed_until_ != Instant{}) return last_look_ + kLookEvery;
  const Instant asked_at = running_.asked_at();
  if (!awaits_host && asked_at == Instant{}) return Instant::max();
  return now() + (awaits_host ? kLookEvery : std::max(kLookEvery, now() - asked_at));
}

void StackSampler::look(const Outbox& outbox, SampleHeader header) {
  // It does not stand for a gap in which none was taken. The agent asks less often as an iteration goes on.
  const Nanos age = header.at - header.iteration_since;
  header.weight = std::min({header.at - std::exchange(last_look_, header.at), age, std::max<Nanos>(30ms, age / 50)});
  const std::optional<Sleep> sleep = read_sleep();
  if (sleep) header.wait = sleep->wait(segment_.progress.gc_since.load() != Instant{});
  const bool is_in_debugger = sleep && source_ != nullptr && source_->is_in_debugger(*sleep);
  if (header.requests > 0) {
    outbox.send(segment::SampleReply{header, sleep ? sleep->system_call : -1, is_in_debugger ? 1U : 0U,
                                     sleep ? sleep->stream() : 0});
  }
  if (is_in_debugger) return;

  if (needs_interrupt()) return source_->interrupt(&header, outbox);
  if (!sleep) sample_running(outbox, header);
  if (sleep && !sample_from_outside(outbox, header, sleep)) send_unexplained(outbox, header);
  if (source_ != nullptr && header.requests > 0) source_->interrupt(nullptr, outbox);
}

/// If the host's code is running, and its frames cannot be read.
bool StackSampler::needs_interrupt() const {
  const segment::Progress& progress = segment_.progress;
  const bool is_between_callbacks = (segment_.identity.abilities & segment::kCallbackTimes) != 0 &&
                                    !is_starting(segment_) && progress.callback_since.load() == Instant{};
  return source_ != nullptr && !source_->can_read_frames() && !is_between_callbacks;
}

void StackSampler::sample_running(const Outbox& outbox, const SampleHeader& header) {
  const SampleHeader earlier = std::exchange(owed_, header);
  owed_.requests += earlier.requests;
  if (earlier.iteration_since == header.iteration_since) owed_.weight += earlier.weight;

  const Instant asked_at = running_.asked_at();
  if (asked_at != Instant{} && header.at - asked_at < 2 * kLookEvery) return;
  const bool is_signal_taken = asked_at == Instant{} && !RunningStack::can_signal(thread_);
  if (asked_at == Instant{} && !is_signal_taken && running_.ask(thread_, segment_, new_copy()))
    return report_check(segment_, segment::kSignalTaken, false);

  // The thread is waiting for a core, or is long in the kernel. Or it has blocked all signals, as it does to fork.
  const bool is_taken = source_ != nullptr && sample_from_outside(outbox, owed_, std::nullopt);
  if (!is_taken && asked_at != Instant{}) return;
  if (!is_taken) report_check(segment_, segment::kSignalTaken, is_signal_taken);
  if (!is_taken && source_ != nullptr) source_->interrupt(&owed_, outbox);
  owed_ = {};
}

/// A thread that is not asleep has a stack that can be read only while the host's code is in a native call.
bool StackSampler::sample_from_outside(const Outbox& outbox, const SampleHeader& header,
                                       const std::optional<Sleep>& sleep) {
  const std::shared_ptr copy = new_copy();
  copy->native.header = header;
  if (sleep) {
    copy->native.pc = sleep->pc;
    copy->native.registers[platform::kStackPointer] = sleep->stack_pointer;
  }
  copy->take();
  if (sleep && !copy->has_host_frames) report_check(segment_, segment::kUnreadableMemory, copy->size == 0);
  const auto afterwards = sample_header(segment_, MessageKind::kNativeStack);
  const bool is_sound = afterwards && afterwards->iteration_since == header.iteration_since &&
                        (sleep ? read_sleep() == sleep : copy->has_host_frames) &&
                        (!copy->has_host_frames || copy->host->is_unchanged(copy->native));
  if (is_sound) send(outbox, copy);
  return is_sound;
}

void StackSampler::collect(const Outbox& outbox) {
  const auto copy = running_.collect();
  if (!copy && (running_.asked_at() == Instant{} || now() - running_.asked_at() < kWaitForSignal)) return;
  const SampleHeader owed = std::exchange(owed_, {});
  if (!copy) {
    running_.cancel();
    if (owed.weight > 0ns) send_unexplained(outbox, owed);
    return;
  }

  SampleHeader& header = copy->native.header;
  if (header.at == Instant{}) return;
  if (!copy->has_host_frames) report_check(segment_, segment::kUnreadableMemory, copy->size == 0);
  // One that comes after its iteration is over counts for nothing there.
  if (header.iteration_since == owed.iteration_since) header.weight = owed.weight;
  header.requests = owed.requests;
  if (header.weight > 0ns || header.requests > 0) send(outbox, copy);
}

std::unique_ptr<StackCopy> StackSampler::copy_own_stack() const {
  auto copy = new_copy();
  segment::NativeStack& stack = copy->native;
  stack.header = {.loop_number = segment_.identity.loop_number, .at = now()};
  // A host's own native code says nothing of who has called it.
  if (source_ == nullptr) {
    stack.pc = platform::read_own_registers(stack.registers);
    stack.has_all_registers = 1;
  }
  copy->take();
  return copy;
}

std::unique_ptr<StackCopy> StackSampler::new_copy() const {
  return std::make_unique<StackCopy>(
      thread_, source_ != nullptr && source_->can_read_frames() ? source_->new_frames() : nullptr, requests_);
}

/// A native stack makes the agent load the host's symbols, which is slow. A moment between two callbacks is not worth
/// that, and nor is start-up.
bool StackSampler::is_worth_native_stack(const StackCopy& copy) {
  constexpr Nanos kWorthNativeStack = 15ms;
  const SampleHeader& header = copy.native.header;
  if (header.is_periodic != 0) return false;
  auto& [since, iteration, callbacks] = outside_host_;
  const std::uint64_t callbacks_now = segment_.progress.callbacks;
  if (copy.has_host_frames || since == Instant{} || iteration != header.iteration_since || callbacks != callbacks_now)
    outside_host_ = {copy.has_host_frames ? Instant{} : header.at, header.iteration_since, callbacks_now};
  return !is_starting(segment_) && header.at - since >= kWorthNativeStack;
}

void StackSampler::send(const Outbox& outbox, std::shared_ptr<StackCopy> copy) {
  if (source_ != nullptr && !is_worth_native_stack(*copy) && !copy->has_host_frames)
    return send_unexplained(outbox, copy->native.header);
  Outbox::defer([copy = std::move(copy)](const Outbox& unlocked) { copy->send(unlocked); });
}

void StackSampler::set_source(StackSource* source) {
  running_.cancel();
  periodic_.cancel();
  source_ = source;
}

void StackSampler::forget_in_child() {
  system_call_file_.reset();
  running_.forget_in_child();
  periodic_.forget_in_child();
}

}  // namespace loopcore
