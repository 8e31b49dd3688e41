#include "loopcore/node/script_sampler.h"

#include <sys/syscall.h>

#include <algorithm>
#include <array>

namespace loopcore::node {

class ScriptSampler::Frames final : public HostFrames {
 public:
  explicit Frames(std::shared_ptr<Shared> shared) : shared_(std::move(shared)), heap_(shared_->heap.value()) {}

  bool read(const segment::NativeStack& thread) override {
    full_gcs_ = shared_->full_gcs;
    stack_.walk(thread, heap_, shared_->code);
    if (stack_.count > 0) shared_->read(request_);
    return stack_.count > 0;
  }

  [[nodiscard]] bool is_unchanged(const segment::NativeStack& thread) const override {
    WalkedStack again;
    again.walk(thread, heap_, shared_->code);
    return again == stack_;
  }

  [[nodiscard]] std::uintptr_t native_until() const override { return stack_.exit_frame; }

  void send(const Outbox& outbox, const segment::SampleHeader& header) override {
    if (shared_->full_gcs != full_gcs_) return send_unexplained(outbox, header);
    FrameNamer& namer = shared_->namer.value();
    const bool is_new_agent = shared_->source_maps.use_connection(outbox.connection);
    if (std::exchange(shared_->named_after_gcs, full_gcs_) != full_gcs_ || is_new_agent) namer.forget();
    const auto frames = namer.name(stack_);
    if (shared_->full_gcs != full_gcs_) return send_unexplained(outbox, header);
    shared_->send(outbox, header, frames, request_);
  }

 private:
  std::shared_ptr<Shared> shared_;
  const HeapReader& heap_;
  std::uint32_t full_gcs_ = 0;
  WalkedStack stack_;
  ServedRequest request_;
};

ScriptSampler::ScriptSampler(napi_env env, v8::Isolate* isolate, segment::Segment& segment, const HeldValues* held)
    : env_(env), isolate_(isolate), segment_(segment) {
  if (held != nullptr) shared_->held = held->outside();
}

/// The heap is about to go, so an errand must not believe what it reads there.
ScriptSampler::~ScriptSampler() { gc_ends(true); }

void ScriptSampler::gc_ends(bool was_full) {
  if (was_full) ++shared_->full_gcs;
  ++shared_->gc_epoch;
}

void ScriptSampler::start(napi_value landmark, const bool& is_nested) {
  shared_->is_nested = &is_nested;
  const std::string script = whole_text_of(env_, v8::script_origin(landmark).resource_name(isolate_));
  // Under any other name, a bundler has put the program into the same file.
  if (script.ends_with("/attach.cjs")) shared_->own_script.assign_tail(script);
  report_check(segment_, segment::kUnknownDebugger, &v8::wait_for_debugger == nullptr);
  shared_->heap = HeapReader::calibrate(isolate_, landmark, "landmark");
  if (const auto positions = heap() != nullptr ? calibrate_positions() : std::nullopt) {
    shared_->namer.emplace(*heap(), shared_->code, *positions, shared_->source_maps, shared_->gc_epoch);
    return;
  }
  const bool can_read = read_own<void*>(reinterpret_cast<std::uintptr_t>(&isolate_)) == isolate_;
  report_check(segment_, can_read ? segment::kUnknownHeap : segment::kUnreadableMemory, true);
  if (heap() == nullptr) shared_->held = {};
}

/// The landmark's frame is at its call of the addon.
std::optional<CodePositions> ScriptSampler::calibrate_positions() {
  WalkedStack stack;
  stack.walk(no_registers, *heap(), shared_->code);
  const Script script(heap()->script_of(stack.frames[0].shared));
  return CodePositions::calibrate(*heap(), shared_->code, stack.frames[0], [&script](std::int64_t offset) {
    return script.call_at(offset).value_or(Script::Call{}).name == "startSampling";
  });
}

void ScriptSampler::check_request_handover() {
  // The subscriber, the channel's publish(), and its caller.
  constexpr int kDepth = 3;
  const auto frames = current_frames(env_, isolate_, kDepth);
  if (frames.size() < kDepth || !frames.back().file.view().starts_with("node:") || heap() == nullptr) return;
  report_check(segment_, segment::kUnknownHandover,
               !hands_over_request(frames.back()) || shared_->held[Held::kUrl] == 0);
}

std::unique_ptr<HostFrames> ScriptSampler::new_frames() { return std::make_unique<Frames>(shared_); }

bool ScriptSampler::is_in_debugger(const Sleep& sleep) const {
  const auto words = read_own<std::array<std::uintptr_t, 64>>(sleep.stack_pointer);
  const auto wait = reinterpret_cast<std::uintptr_t>(&v8::wait_for_debugger);
  const auto returns_there = [wait](std::uintptr_t word) {
    return word > wait && word < wait + v8::kWaitForDebuggerSize;
  };
  return wait != 0 && sleep.system_call == SYS_futex && std::ranges::any_of(words, returns_there);
}

}  // namespace loopcore::node
