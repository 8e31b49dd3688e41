#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "loopcore/heap/frame_namer.h"
#include "loopcore/heap/request_search.h"
#include "loopcore/node/calibration.h"
#include "loopcore/node/interrupts.h"
#include "loopcore/probe/stack_source.h"

namespace loopcore::node {

/// Takes JavaScript stacks at any instant. It calls nothing of V8 for that: the frames are walked while the thread
/// stands still, in a signal handler or asleep, and the helper thread names them afterwards.
class ScriptSampler final : public StackSource {
 public:
  ScriptSampler(napi_env env, v8::Isolate* isolate, segment::Segment& segment, HeapGauge& gauge)
      : env_(env), isolate_(isolate), segment_(segment), interrupts_(env, isolate, segment, gauge, shared_) {}
  ScriptSampler(const ScriptSampler&) = delete;
  ScriptSampler& operator=(const ScriptSampler&) = delete;
  ~ScriptSampler();

  // On the loop's thread.
  void start(napi_value landmark);
  /// After start(). Without this, no request is named.
  void try_promises(napi_value trial);
  /// Null if V8's heap cannot be read.
  [[nodiscard]] const HeapReader* heap() const { return shared_->heap ? &*shared_->heap : nullptr; }
  /// A self-test, for when Node is handing a request to the program.
  void check_request_handover();
  void gc_begins() { ++shared_->gc_epoch; }
  void full_gc_begins() { shared_->is_in_full_gc = true; }
  void gc_ends();

  [[nodiscard]] bool can_read_frames() const override { return shared_->namer.has_value(); }
  std::unique_ptr<HostFrames> new_frames() override;
  void interrupt(const segment::SampleHeader* stack_for, const Outbox& outbox) override {
    interrupts_.request(stack_for, stack_for != nullptr && can_read_frames() ? new_frames() : nullptr, outbox);
  }
  bool collect() override { return interrupts_.collect(); }
  [[nodiscard]] bool is_in_debugger(const Sleep& sleep) const override { return v8::is_in_debugger(sleep); }

 private:
  class Frames;
  /// What samples use, which may outlive the sampler.
  struct Shared : ScriptStackSender {
    explicit Shared(v8::Isolate* isolate) : code(find_code(isolate)) {}

    CodeRanges code;
    std::optional<HeapReader> heap;
    std::atomic<std::uint32_t> gc_epoch{0};  ///< Odd during a pause.
    std::atomic<std::uint32_t> full_gcs{0};  ///< Each may have moved or freed old objects.
    std::atomic<bool> is_in_full_gc{false};
    std::optional<FrameNamer> namer;  ///< Of the helper thread, like the next.
    std::uint32_t named_after_gcs = 0;
  };

  napi_env env_;
  v8::Isolate* isolate_;
  segment::Segment& segment_;
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>(isolate_);
  std::optional<RequestKnowledge> known_;
  Interrupts interrupts_;
};

}  // namespace loopcore::node
