#include "loopcore/node/interrupts.h"

#include <array>
#include <utility>

#include "loopcore/heap/stack_walk.h"

namespace loopcore::node {
namespace {

using namespace std::chrono_literals;

/// One that takes longer has waited for a native call, and the work that it was asked for is over.
constexpr Nanos kLatestInterrupt = 5ms;

/// An interrupt or a marker may outlive the object that asked for it.
thread_local Interrupts* this_threads_interrupts = nullptr;

}  // namespace

std::vector<segment::ScriptFrame> current_frames(napi_env env, v8::Isolate* isolate, int most, SourceMaps* maps) {
  const HandleScope scope(env);
  napi_value stack = v8::current_stack(isolate, most, v8::kDetailedFrames);
  std::vector<segment::ScriptFrame> frames(stack != nullptr ? static_cast<unsigned>(v8::frame_count(stack)) : 0);
  std::array<char, 1024> buffer;
  for (unsigned i = 0; i < frames.size(); ++i) {
    napi_value from = v8::frame_at(stack, isolate, i);
    segment::ScriptFrame& frame = frames[i];
    frame.function.assign(text_of(env, v8::frame_function(from), buffer));
    frame.file.assign_tail(text_of(env, v8::frame_script(from), buffer));
    if (frame.file.view().empty()) frame.file.assign_tail(text_of(env, v8::frame_source_url(from), buffer));
    const v8::Location location = v8::frame_location(from);
    frame.running = {static_cast<std::uint32_t>(location.line + 1), static_cast<std::uint32_t>(location.column + 1)};
    frame.is_minified = frame.running.column >= segment::kMinifiedLine ? 1 : 0;
    if (maps != nullptr && !maps->knows(frame.file))
      maps->note(frame.file, whole_text_of(env, v8::frame_source_map(from)));
  }
  return frames;
}

Interrupts::Interrupts(napi_env env, v8::Isolate* isolate, segment::Segment& segment, HeapGauge& gauge,
                       std::shared_ptr<ScriptStackSender> sender)
    : env_(env), isolate_(isolate), segment_(segment), gauge_(gauge), sender_(std::move(sender)) {
  this_threads_interrupts = this;
}

Interrupts::~Interrupts() { this_threads_interrupts = nullptr; }

void Interrupts::request(const segment::SampleHeader* stack_for, std::unique_ptr<HostFrames> walked,
                         const Outbox& outbox) {
  collect();
  if (state_ != State::kNone) {
    if (stack_for != nullptr) send_unexplained(outbox, *stack_for);
    return;
  }
  if (stack_for != nullptr) {
    if (!walked) sender_->source_maps.use_connection(outbox.connection);
    taken_ = std::make_shared<Taken>(Taken{*stack_for, std::move(walked)});
    taken_->header.at = now();
    wanted_until_ = taken_->header.at + 4 * kLatestInterrupt;
  }
  state_ = State::kAsked;
  v8::request_interrupt(isolate_, &serve, nullptr);
}

bool Interrupts::collect() {
  if (state_ != State::kServed) return state_ == State::kAsked && now() < wanted_until_;
  if (const auto taken = std::exchange(taken_, nullptr)) {
    Outbox::defer([sender = sender_, taken](const Outbox& outbox) {
      if (taken->walked) return taken->walked->send(outbox, taken->header);
      sender->send(outbox, taken->header, taken->frames);
    });
  }
  state_ = State::kNone;
  return false;
}

void Interrupts::serve(v8::Isolate* /*isolate*/, void* /*data*/) {
  Interrupts* self = this_threads_interrupts;
  if (self == nullptr || self->state_ != State::kAsked) return;
  try {
    if (self->taken_) self->take_stack();
  } catch (const std::bad_alloc&) {
    // This sample is lost, and the program is not.
  }
  self->mark_microtask_queue();
  self->gauge_.read_if_due(now());
  self->state_ = State::kServed;
}

void Interrupts::take_stack() {
  const auto present = sample_header(segment_, segment::MessageKind::kScriptStack);
  if (!present || present->iteration_since != taken_->header.iteration_since ||
      present->at - taken_->header.at > kLatestInterrupt)
    return;
  if (taken_->walked) return void(taken_->walked->read(no_registers));
  taken_->frames = current_frames(env_, isolate_, segment::ScriptStack::kMostFrames, &sender_->source_maps);
}

/// The marker runs after the microtasks that are queued now. If it keeps running within one callback, they keep coming.
void Interrupts::mark_microtask_queue() {
  if (has_marker_queued_ || !v8::is_running_microtasks(isolate_)) return;
  has_marker_queued_ = true;
  v8::enqueue_microtask(
      isolate_,
      [](void*) {
        if (this_threads_interrupts == nullptr) return;
        this_threads_interrupts->has_marker_queued_ = false;
        ++this_threads_interrupts->segment_.drained.microtasks;
      },
      nullptr);
}

}  // namespace loopcore::node
