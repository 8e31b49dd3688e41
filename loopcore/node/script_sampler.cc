#include "loopcore/node/script_sampler.h"

#include <utility>

namespace loopcore::node {

class ScriptSampler::Frames final : public HostFrames {
 public:
  explicit Frames(const ScriptSampler& sampler) : shared_(sampler.shared_), sampler_(sampler) {}

  bool read(const segment::NativeStack& thread) override {
    full_gcs_ = shared_->full_gcs;
    gc_epoch_ = shared_->gc_epoch;
    stack_.walk(thread, heap_, shared_->code);
    // A full GC is no one request's work, and moves what a search goes by.
    if (stack_.count > 0 && sampler_.known_ && !shared_->is_in_full_gc)
      search_.emplace(heap_, *sampler_.known_, gc_epoch_ % 2 != 0).run(stack_, request_);
    return stack_.count > 0;
  }

  [[nodiscard]] bool is_unchanged(const segment::NativeStack& thread) const override {
    WalkedStack again;
    again.walk(thread, heap_, shared_->code);
    return again.repeats(stack_) && shared_->gc_epoch == gc_epoch_;
  }

  [[nodiscard]] bool has_request() const { return !request_.method.view().empty(); }
  [[nodiscard]] std::uintptr_t native_until() const override { return stack_.exit_frame; }

  void send(const Outbox& outbox, const segment::SampleHeader& header) override {
    const auto frames = named_frames(outbox.connection);
    const auto may_have_run = [&](Tagged shared) {
      return frames.empty() || shared_->namer.value().was_inlined(shared);
    };
    shared_->send(outbox, header, frames, request_.text(may_have_run));
  }

 private:
  /// None if a full GC has come in between.
  std::vector<segment::ScriptFrame> named_frames(std::uint64_t connection) {
    if (shared_->full_gcs != full_gcs_) return {};
    FrameNamer& namer = shared_->namer.value();
    const bool is_new_agent = shared_->source_maps.use_connection(connection);
    if (std::exchange(shared_->named_after_gcs, full_gcs_) != full_gcs_ || is_new_agent) namer.forget();
    auto frames = namer.name(stack_);
    if (shared_->full_gcs != full_gcs_) frames.clear();
    return frames;
  }

  std::shared_ptr<Shared> shared_;
  const ScriptSampler& sampler_;  ///< Only for read(), since it may be gone afterwards.
  const HeapReader& heap_ = shared_->heap.value();
  std::uint32_t full_gcs_ = 0;
  std::uint32_t gc_epoch_ = 0;
  WalkedStack stack_;
  ServedRequest request_;
  std::optional<RequestSearch> search_;  ///< It is too large for a signal handler's stack.
};

/// The heap is about to go, so an errand must not believe what it reads there.
ScriptSampler::~ScriptSampler() {
  full_gc_begins();
  gc_ends();
}

void ScriptSampler::gc_ends() {
  if (shared_->is_in_full_gc && known_) known_->keys.forget();
  if (shared_->is_in_full_gc.exchange(false)) ++shared_->full_gcs;
  ++shared_->gc_epoch;
}

void ScriptSampler::start(napi_value landmark) {
  const std::string script = whole_text_of(env_, v8::script_origin(landmark).resource_name(isolate_));
  // Under any other name, a bundler has put the program into the same file.
  if (script.ends_with("/attach.cjs")) shared_->own_script.assign_tail(script);
  read_own_layout();
  report_check(segment_, segment::kUnknownDebugger, v8::wait_for_debugger == 0);
  shared_->heap = calibrate_heap(isolate_, landmark);
  if (const auto positions = heap() != nullptr ? calibrate_positions(*heap(), shared_->code) : std::nullopt) {
    shared_->namer.emplace(*heap(), shared_->code, *positions, shared_->source_maps, shared_->gc_epoch);
    return;
  }
  const bool can_read = read_at<void*>(reinterpret_cast<std::uintptr_t>(&isolate_)) == isolate_;
  report_check(segment_, can_read ? segment::kUnknownHeap : segment::kUnreadableMemory, true);
}

void ScriptSampler::try_promises(napi_value trial) {
  if (!can_read_frames()) return;
  if (HeapView::is_possible()) known_.emplace().promises = calibrate_promises(env_, isolate_, *heap(), trial);
  report_check(segment_, segment::kUnknownPromises, !known_ || !known_->promises);
}

void ScriptSampler::check_request_handover() {
  // The subscriber, the channel's publish(), and its caller.
  constexpr int kDepth = 3;
  const auto frames = current_frames(env_, isolate_, kDepth);
  if (frames.size() < kDepth || !frames.back().file.view().starts_with("node:") || !known_) return;
  const auto here = std::make_unique<Frames>(*this);
  here->read(no_registers);
  report_check(segment_, segment::kUnknownHandover, !here->has_request());
}

std::unique_ptr<HostFrames> ScriptSampler::new_frames() { return std::make_unique<Frames>(*this); }

}  // namespace loopcore::node
