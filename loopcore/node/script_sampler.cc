#include "loopcore/node/script_sampler.h"

#include <strings.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>

#include "loopcore/probe/own_memory.h"

namespace loopcore::node {
namespace {

using segment::MessageKind;
using segment::ScriptStack;

constexpr std::size_t kMostHeaders = 64;

/// An interrupt or a marker may outlive the sampler that asked for it.
thread_local ScriptSampler* this_threads_sampler = nullptr;

bool hands_over_request(const segment::ScriptFrame& frame) {
  return (frame.function.view() == "parserOnIncoming" && frame.file.view() == "node:_http_server") ||
         (frame.function.view() == "endReadableNT" && frame.file.view() == "node:internal/streams/readable");
}

}  // namespace

ScriptSampler::ScriptSampler(napi_env env, v8::Isolate* isolate, segment::Segment& segment)
    : env_(env), isolate_(isolate), segment_(segment) {
  this_threads_sampler = this;
}

ScriptSampler::~ScriptSampler() {
  if (request_holder_ != nullptr) v8::dispose_global(request_holder_);
  this_threads_sampler = nullptr;
}

void ScriptSampler::start(napi_value landmark, napi_value request_holder) {
  heap_ = HeapReader::calibrate(isolate_, landmark, "landmark");
  if (!heap_) {
    const bool can_read = read_own<void*>(reinterpret_cast<std::uintptr_t>(&isolate_)) == isolate_;
    return note_hindrance(segment_, can_read ? segment::kUnknownHeap : segment::kUnreadableMemory, true);
  }
  if (&v8::globalize_word != nullptr) request_holder_ = v8::globalize_word(isolate_, tagged(request_holder));
  if (&v8::globalize_slot != nullptr) request_holder_ = v8::globalize_slot(isolate_, request_holder);
}

bool ScriptSampler::is_in_debugger(const Sleep& sleep) const {
  const auto words = read_own<std::array<std::uintptr_t, 64>>(sleep.stack_pointer);
  const auto wait = reinterpret_cast<std::uintptr_t>(&v8::wait_for_debugger);
  const auto returns_there = [wait](std::uintptr_t word) {
    return word > wait && word < wait + v8::kWaitForDebuggerSize;
  };
  return wait != 0 && sleep.system_call == SYS_futex && std::ranges::any_of(words, returns_there);
}

// ---- The helper thread

bool ScriptSampler::ask() {
  const auto header = sample_header(segment_, MessageKind::kScriptStack);
  const segment::Progress& progress = segment_.progress;
  const bool is_starting = progress.phase == static_cast<std::uint64_t>(segment::Phase::kStartup);
  const bool sees_callbacks = (segment_.identity.abilities & segment::kCallbackTimes) != 0;
  if (!header) return true;
  // A native stack makes the agent load Node's symbols, which is slow. A moment between two callbacks is not worth
  // that.
  const bool is_outside_scripts = sees_callbacks && !is_starting && progress.callback_since.load() == Instant{};
  const std::pair moment{header->iteration_since, progress.callbacks.load()};
  if (is_outside_scripts) return std::exchange(last_outside_scripts_, moment) != moment;

  if (!exact_) exact_ = std::make_unique<Taken>();
  owes_sample_ = true;
  // One may be left over from an earlier iteration.
  if (asked_in_ != header->iteration_since || interrupt_ == Interrupt::kNone) was_in_native_code_ = false;
  asked_in_ = header->iteration_since;
  if (interrupt_ == Interrupt::kNone) request_interrupt();
  return true;
}

void ScriptSampler::request_interrupt() {
  exact_->stack.interrupt = ++interrupts_;
  interrupt_ = Interrupt::kAsked;
  v8::request_interrupt(isolate_, &serve_interrupt, nullptr);
}

void ScriptSampler::glance(const Outbox& outbox) {
  if (std::exchange(connection_, outbox.connection) != outbox.connection && has_sent_) {
    has_sent_ = false;
    source_maps_.forget();
    if (heap_) heap_->forget_positions();
  }
  if (interrupt_ == Interrupt::kAsked && std::exchange(owes_sample_, false)) read_from_outside(outbox);
}

bool ScriptSampler::collect(const Outbox& outbox) {
  glance(outbox);
  const auto header = sample_header(segment_, MessageKind::kScriptStack);
  const bool is_still_wanted = header && header->iteration_since == asked_in_;
  if (interrupt_ == Interrupt::kServed) {
    if (was_in_native_code_) exact_->stack.precision = ScriptStack::Precision::kAfterwards;
    if (exact_->frames > 0 && exact_->stack.header.iteration_since == asked_in_) send(outbox, *exact_);
    interrupt_ = Interrupt::kNone;
    // In a loop of awaits, most interrupts are served between two microtasks, with no function on the stack.
    if (exact_->frames == 0 && is_still_wanted && !was_in_native_code_) request_interrupt();
  }
  return interrupt_ != Interrupt::kNone && is_still_wanted;
}

void ScriptSampler::read_from_outside(const Outbox& outbox) {
  const auto header = sample_header(segment_, MessageKind::kScriptStack);
  const std::uint32_t gc_epoch = gc_epoch_;
  const std::uintptr_t exit_frame = heap_ ? heap_->exit_frame() : 0;
  // With no exit frame the thread is in JavaScript and waiting for a core, and the interrupt will be exact.
  if (!header || gc_epoch % 2 != 0 || exit_frame == 0) return;

  const auto is_still_there = [&] { return interrupt_ == Interrupt::kAsked && heap_->exit_frame() == exit_frame; };
  const std::vector<Tagged> functions = HeapReader::functions_above(exit_frame);
  if (!is_still_there()) return;

  const auto taken = std::make_unique<Taken>();
  taken->stack.header = *header;
  taken->stack.precision = ScriptStack::Precision::kFunctions;
  taken->stack.interrupt = interrupts_;
  taken->frames = heap_->describe(functions, taken->stack.frames, source_maps_);
  add_request(*taken);
  // If the thread has moved on, the functions are still what they were, unless a GC has moved them.
  if (gc_epoch_ != gc_epoch) return heap_->forget_positions();
  if (!is_still_there()) taken->stack.path = {};  // The next request may have begun.
  was_in_native_code_ = true;
  send(outbox, *taken);
}

void ScriptSampler::add_request(Taken& taken) const {
  ScriptStack& stack = taken.stack;
  stack.method = {};
  stack.path = {};
  stack.traceparent = {};
  const auto frames = std::span(stack.frames).first(taken.frames);
  if (request_holder_ == nullptr || std::ranges::count_if(frames, hands_over_request) != 1) return;
  const auto holder = read_own<Tagged>(reinterpret_cast<std::uintptr_t>(request_holder_));
  const std::string url = HeapReader::text(HeapReader::element(holder, 1), sizeof stack.path);
  if (!url.starts_with('/')) return;  // A whole URL may hold a password.
  stack.method.assign(HeapReader::text(HeapReader::element(holder, 0), sizeof stack.method));
  stack.path.assign(url.substr(0, url.find_first_of("?#;")));
  const Tagged headers = HeapReader::element(holder, 2);
  for (std::size_t index = 0; index < 2 * kMostHeaders; index += 2) {
    const Tagged name = HeapReader::element(headers, index);
    if (name == 0) return;
    if (strcasecmp(HeapReader::text(name, sizeof "traceparent").c_str(), "traceparent") != 0) continue;
    return stack.traceparent.assign(
        HeapReader::text(HeapReader::element(headers, index + 1), sizeof stack.traceparent));
  }
}

void ScriptSampler::send(const Outbox& outbox, const Taken& taken) {
  has_sent_ = true;
  source_maps_.send_new(outbox);
  outbox.send(taken.stack, -1, taken.stack.frames.data() + taken.frames);
}

// ---- The loop's thread, inside an interrupt

void ScriptSampler::serve_interrupt(v8::Isolate* /*isolate*/, void* /*data*/) {
  ScriptSampler* self = this_threads_sampler;
  if (self == nullptr || self->interrupt_ != Interrupt::kAsked) return;
  self->interrupt_ = Interrupt::kServing;
  self->exact_->frames = 0;
  try {
    self->take_exact_stack();
  } catch (const std::bad_alloc&) {
    self->exact_->frames = 0;
  }
  self->interrupt_ = Interrupt::kServed;
}

void ScriptSampler::take_exact_stack() {
  const auto header = sample_header(segment_, MessageKind::kScriptStack);
  if (!header) return;
  ScriptStack& stack = exact_->stack;
  stack.header = *header;
  stack.precision = ScriptStack::Precision::kExact;

  const HandleScope scope(env_);
  napi_value frames = v8::current_stack(isolate_, ScriptStack::kMostFrames, v8::kDetailedFrames);
  const auto count = static_cast<unsigned>(frames != nullptr ? v8::frame_count(frames) : 0);
  std::array<char, 1024> buffer{};
  for (unsigned i = 0; i < count && i < ScriptStack::kMostFrames; ++i) {
    napi_value from = v8::frame_at(frames, isolate_, i);
    segment::ScriptFrame& frame = stack.frames[exact_->frames++];
    frame.function.assign(text_of(env_, v8::frame_function(from), buffer));
    frame.file.assign_tail(text_of(env_, v8::frame_script(from), buffer));
    // Node's own functions are never blamed.
    frame.definition = heap_ && !frame.file.view().starts_with("node:") ? definition_in(from) : 0;
    const v8::Location location = v8::frame_location(from);
    frame.line = static_cast<std::uint32_t>(location.line + 1);
    frame.column = static_cast<std::uint32_t>(location.column + 1);
    if (!source_maps_.knows(frame.file)) source_maps_.note(frame.file, whole_text_of(env_, v8::frame_source_map(from)));
  }
  add_request(*exact_);
  mark_microtask_queue();
}

/// Finding out takes a dozen system calls, which is most of what a sample would cost.
std::uint64_t ScriptSampler::definition_in(napi_value frame) {
  const Tagged owner = HeapReader::owner_of(frame);
  if (const auto known = definitions_.find(owner); known != definitions_.end()) return known->second;
  if (const auto definition = heap_->definition_of_owner(owner)) return definitions_[owner] = *definition;
  return heap_->definition_at_entry(frame);
}

/// The marker runs after the microtasks that are queued now. If it keeps running within one callback, they keep coming.
void ScriptSampler::mark_microtask_queue() {
  if (has_marker_queued_ || !v8::is_running_microtasks(isolate_)) return;
  has_marker_queued_ = true;
  v8::enqueue_microtask(
      isolate_,
      [](void*) {
        if (this_threads_sampler == nullptr) return;
        this_threads_sampler->has_marker_queued_ = false;
        ++this_threads_sampler->segment_.drained.microtasks;
      },
      nullptr);
}

}  // namespace loopcore::node
