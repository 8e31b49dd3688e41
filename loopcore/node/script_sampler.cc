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

bool is_nodes(const segment::ScriptFrame& frame) { return frame.file.view().starts_with("node:"); }

/// The 'request' event, and the 'end' of a body. Their files differ between versions of Node.
bool hands_over_request(const segment::ScriptFrame& frame) {
  return is_nodes(frame) && (frame.function.view() == "parserOnIncoming" || frame.function.view() == "endReadableNT");
}

void name_frame(napi_env env, napi_value from, segment::ScriptFrame& frame) {
  std::array<char, 1024> buffer;
  frame.function.assign(text_of(env, v8::frame_function(from), buffer));
  frame.file.assign_tail(text_of(env, v8::frame_script(from), buffer));
  if (frame.file.view().empty()) frame.file.assign_tail(text_of(env, v8::frame_source_url(from), buffer));
  frame.line_is_definition = 0;
}

}  // namespace

ScriptSampler::ScriptSampler(napi_env env, v8::Isolate* isolate, segment::Segment& segment, const HeldValues* held)
    : env_(env), isolate_(isolate), segment_(segment), held_(held) {
  this_threads_sampler = this;
}

ScriptSampler::~ScriptSampler() {
  gc_begins_or_ends();  // The heap is about to go, so an errand must not believe what it reads there.
  this_threads_sampler = nullptr;
}

void ScriptSampler::start(napi_value landmark) {
  const std::string script = whole_text_of(env_, v8::script_origin(landmark).resource_name(isolate_));
  // Under any other name, a bundler has put the program into the same file.
  if (script.ends_with("/attach.cjs")) shared_->own_script.assign_tail(script);
  report_check(segment_, segment::kUnknownDebugger, &v8::wait_for_debugger == nullptr);
  shared_->heap = HeapReader::calibrate(isolate_, landmark, "landmark");
  if (heap() != nullptr) return;
  const bool can_read = read_own<void*>(reinterpret_cast<std::uintptr_t>(&isolate_)) == isolate_;
  report_check(segment_, can_read ? segment::kUnknownHeap : segment::kUnreadableMemory, true);
}

void ScriptSampler::check_request_handover() {
  // The subscriber, the channel's publish(), and its caller.
  constexpr int kDepth = 3;
  const HandleScope scope(env_);
  napi_value frames = v8::current_stack(isolate_, kDepth, v8::kDetailedFrames);
  if (frames == nullptr || v8::frame_count(frames) < kDepth) return;
  segment::ScriptFrame publisher{};
  name_frame(env_, v8::frame_at(frames, isolate_, kDepth - 1), publisher);
  if (!is_nodes(publisher)) return;
  report_check(segment_, segment::kUnknownHandover, !hands_over_request(publisher) || (*held_)[Held::kUrl] == 0);
}

bool ScriptSampler::Taken::proves_request() const {
  return std::ranges::count_if(std::span(stack.frames).first(frames), hands_over_request) == 1;
}

void ScriptSampler::Taken::finish(const segment::ScriptName& own_script) {
  const auto all = std::span(stack.frames).first(frames);
  if (!proves_request()) stack.path = {};
  if (!own_script.view().empty()) frames -= std::ranges::remove(all, own_script, &segment::ScriptFrame::file).size();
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
  const bool is_parked = segment_.activity.latest().value_or(segment::Activity{}).state == segment::State::kParked;
  const bool is_outside_scripts =
      sees_callbacks && !is_starting && !is_parked && progress.callback_since.load() == Instant{};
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
  if (heap() == nullptr || !heap()->describe_builtin(heap()->exit_frame(), builtin_.emplace())) builtin_.reset();
  exact_->stack.interrupt = ++interrupts_;
  interrupt_ = Interrupt::kAsked;
  v8::request_interrupt(isolate_, &serve_interrupt, nullptr);
}

void ScriptSampler::sample_now(const Outbox& outbox) {
  if (std::exchange(connection_, outbox.connection) != outbox.connection && has_sent_) {
    has_sent_ = false;
    Outbox::defer([shared = shared_](const Outbox& /*unlocked*/) {
      shared->source_maps.forget();
      if (shared->heap) shared->heap->forget_positions();
    });
  }
  if (interrupt_ == Interrupt::kAsked && std::exchange(owes_sample_, false)) read_from_outside();
}

bool ScriptSampler::collect(const Outbox& outbox) {
  sample_now(outbox);
  const auto header = sample_header(segment_, MessageKind::kScriptStack);
  const bool is_still_wanted = header && header->iteration_since == asked_in_;
  if (interrupt_ == Interrupt::kServed) {
    // The function that was entered after a GC did not cause it. Anywhere else, the exact stack is the better one.
    const auto during_gc = std::exchange(shared_->during_gc, nullptr);
    if (during_gc && during_gc->stack.interrupt == interrupts_ && is_at_entry_) {
      send(*during_gc, outbox);
      was_in_native_code_ = true;
    }
    if (was_in_native_code_) exact_->stack.precision = ScriptStack::Precision::kAfterwards;
    if (exact_->frames > 0 && exact_->stack.header.iteration_since == asked_in_) {
      const segment::ScriptFrame& innermost = exact_->stack.frames[0];
      // One that served the interrupt itself still lacks its receiver's name.
      if (innermost.file.view().empty() && innermost.line == 0) builtin_ = innermost;
      builtin_ && !was_in_native_code_ ? send_with_builtin() : send(*exact_, outbox);
    }
    interrupt_ = Interrupt::kNone;
    // In a loop of awaits, most interrupts are served between two microtasks, with no function on the stack.
    if (exact_->frames == 0 && is_still_wanted && !was_in_native_code_) request_interrupt();
  }
  return interrupt_ != Interrupt::kNone && is_still_wanted;
}

void ScriptSampler::read_from_outside() {
  const auto header = sample_header(segment_, MessageKind::kScriptStack);
  const std::uint32_t gc_epoch = shared_->gc_epoch;
  const std::uintptr_t exit_frame = heap() != nullptr ? heap()->exit_frame() : 0;
  // With no exit frame the thread is in JavaScript and waiting for a core, and the interrupt will be exact.
  if (!header || exit_frame == 0) return;

  const auto is_still_there = [&] { return interrupt_ == Interrupt::kAsked && heap()->exit_frame() == exit_frame; };
  std::vector<Tagged> functions = HeapReader::functions_above(exit_frame);
  const auto taken = std::make_shared<Taken>();
  taken->frames = heap()->describe_builtin(exit_frame, taken->stack.frames[0]) ? 1 : 0;
  if (!is_still_there()) return;

  taken->stack.header = *header;
  taken->stack.precision = ScriptStack::Precision::kFunctions;
  taken->stack.interrupt = interrupts_;
  read_request(taken->stack);
  if (!is_still_there()) taken->stack.path = {};  // The next request may have begun.
  const bool is_in_gc = gc_epoch % 2 != 0;
  was_in_native_code_ |= !is_in_gc;
  has_sent_ = true;

  // Finding a function's line may take a scan of its whole script.
  Outbox::defer([shared = shared_, functions = std::move(functions), taken, gc_epoch, is_in_gc](const Outbox& outbox) {
    taken->frames = shared->heap->describe(functions, taken->stack.frames, taken->frames, shared->source_maps);
    // If the thread has moved on, the functions are still what they were, unless a GC has moved them.
    // Within a pause no memory is used again, so what has moved is only unreadable.
    const bool has_moved =
        is_in_gc && std::ranges::any_of(std::span(taken->stack.frames).first(taken->frames),
                                        [](const auto& it) { return it.line_is_definition != 0 && it.line == 0; });
    if (shared->gc_epoch != gc_epoch || has_moved) return shared->heap->forget_positions();
    taken->finish(shared->own_script);
    if (is_in_gc) return void(shared->during_gc = taken);
    shared->source_maps.send_new(outbox);
    taken->send(outbox);
  });
}

void ScriptSampler::send_with_builtin() {
  has_sent_ = true;
  Outbox::defer([shared = shared_, taken = std::make_shared<Taken>(*exact_), builtin = builtin_.value(),
                 owners = owners_](const Outbox& outbox) {
    const std::uint32_t gc_epoch = shared->gc_epoch;
    taken->frames = shared->heap->put_back_call(builtin, owners, taken->stack.frames, taken->frames);
    if (gc_epoch % 2 != 0 || shared->gc_epoch != gc_epoch) shared->heap->forget_positions();
    shared->source_maps.send_new(outbox);
    taken->send(outbox);
  });
}

void ScriptSampler::read_request(ScriptStack& stack) const {
  stack.method = {};
  stack.path = {};
  stack.traceparent = {};
  if (held_ == nullptr || heap() == nullptr) return;
  const std::string url = HeapReader::text(held_->read_from_outside(Held::kUrl), sizeof stack.path);
  if (!url.starts_with('/')) return;  // A whole URL may hold a password.
  stack.method.assign(HeapReader::text(held_->read_from_outside(Held::kMethod), sizeof stack.method));
  stack.path.assign(url.substr(0, url.find_first_of("?#;")));
  const Tagged headers = held_->read_from_outside(Held::kRawHeaders);
  for (std::size_t index = 0; index < 2 * kMostHeaders; index += 2) {
    const Tagged name = HeapReader::element(headers, index);
    if (name == 0) return;
    if (strcasecmp(HeapReader::text(name, sizeof "traceparent").c_str(), "traceparent") != 0) continue;
    return stack.traceparent.assign(
        HeapReader::text(HeapReader::element(headers, index + 1), sizeof stack.traceparent));
  }
}

/// At once where it can, since a program that is ending may give the helper thread no other turn.
void ScriptSampler::send(const Taken& stack, const Outbox& outbox) {
  has_sent_ = true;
  if (!Outbox::has_errands() && !shared_->source_maps.has_new()) return stack.send(outbox);
  Outbox::defer([shared = shared_, taken = std::make_shared<Taken>(stack)](const Outbox& unlocked) {
    shared->source_maps.send_new(unlocked);
    taken->send(unlocked);
  });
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
  SourceMaps& source_maps = shared_->source_maps;
  owners_ = {};
  // Some built-ins serve interrupts themselves.
  if (count > 0 && heap() != nullptr &&
      heap()->describe_builtin(reinterpret_cast<std::uintptr_t>(heap()->own_exit_frame()), stack.frames[0]))
    exact_->frames = 1;
  for (unsigned i = 0; i < count && exact_->frames < ScriptStack::kMostFrames; ++i) {
    napi_value from = v8::frame_at(frames, isolate_, i);
    segment::ScriptFrame& frame = stack.frames[exact_->frames++];
    name_frame(env_, from, frame);
    if (i < owners_.size()) owners_[i] = heap() != nullptr ? HeapReader::owner_of(from) : 0;
    if (i == 0) is_at_entry_ = heap() != nullptr && heap()->is_at_entry(from);
    // Node's own functions are never blamed.
    frame.definition = heap() != nullptr && !is_nodes(frame) ? definition_in(from) : 0;
    const v8::Location location = v8::frame_location(from);
    frame.line = static_cast<std::uint32_t>(location.line + 1);
    frame.column = static_cast<std::uint32_t>(location.column + 1);
    if (!source_maps.knows(frame.file)) source_maps.note(frame.file, whole_text_of(env_, v8::frame_source_map(from)));
  }
  if (exact_->proves_request()) read_request(stack);
  exact_->finish(shared_->own_script);
  mark_microtask_queue();
}

/// Finding out takes a dozen system calls, which is most of what a sample would cost.
std::uint64_t ScriptSampler::definition_in(napi_value frame) {
  const Tagged owner = HeapReader::owner_of(frame);
  if (const auto known = definitions_.find(owner); known != definitions_.end()) return known->second;
  if (const auto definition = heap()->definition_of_owner(owner)) return definitions_[owner] = *definition;
  return heap()->definition_at_entry(frame);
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
