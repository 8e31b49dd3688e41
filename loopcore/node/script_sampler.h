#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "loopcore/node/heap_reader.h"
#include "loopcore/node/held_values.h"
#include "loopcore/node/source_maps.h"
#include "loopcore/probe/stack_source.h"

namespace loopcore::node {

/// Takes JavaScript stacks, with no signal.
///
/// It asks V8 for an interrupt, which running JavaScript serves within microseconds, with exact lines and inlined
/// functions. If that is not served, the thread is in a native call, and its frames are read from outside. JavaScript
/// serves an interrupt at the next call or loop, so while that is still unserved those frames have not changed. A
/// built-in that returns too soon for that is noted as the interrupt is asked for, and put back into its stack.
class ScriptSampler final : public StackSource {
 public:
  /// Without `held`, no request is named.
  ScriptSampler(napi_env env, v8::Isolate* isolate, segment::Segment& segment, const HeldValues* held);
  ScriptSampler(const ScriptSampler&) = delete;
  ScriptSampler& operator=(const ScriptSampler&) = delete;
  ~ScriptSampler();

  // On the loop's thread.
  void start(napi_value landmark);
  /// Null if V8's heap cannot be read.
  [[nodiscard]] const HeapReader* heap() const { return shared_->heap ? &*shared_->heap : nullptr; }
  /// A self-test, for when a request has just been put into the held values.
  void check_request_handover();
  void gc_begins_or_ends() { ++shared_->gc_epoch; }
  /// When a GC may move or free old objects.
  void forget_functions() { definitions_.clear(); }

  bool ask() override;
  void sample_now(const Outbox& outbox) override;
  bool collect(const Outbox& outbox) override;
  [[nodiscard]] bool is_in_debugger(const Sleep& sleep) const override;

 private:
  enum class Interrupt { kNone, kAsked, kServing, kServed };
  struct Taken {
    segment::ScriptStack stack;
    std::size_t frames;

    [[nodiscard]] bool proves_request() const;
    /// Leaves out the probe's own frames, and a request that the stack does not prove.
    void finish(const segment::ScriptName& own_script);
    void send(const Outbox& outbox) const { outbox.send(stack, -1, stack.frames.data() + frames); }
  };
  /// What errands use, which may outlive the sampler.
  struct Shared {
    std::optional<HeapReader> heap;
    SourceMaps source_maps;
    std::atomic<std::uint32_t> gc_epoch{0};  ///< Odd during a pause.
    segment::ScriptName own_script;
    std::shared_ptr<Taken> during_gc;  ///< It waits for its interrupt.
  };

  static void serve_interrupt(v8::Isolate* isolate, void* data);
  void request_interrupt();
  void take_exact_stack();
  std::uint64_t definition_in(napi_value frame);
  void mark_microtask_queue();
  void read_from_outside();
  void send_with_builtin();
  void read_request(segment::ScriptStack& stack) const;
  void send(const Taken& stack, const Outbox& outbox);

  napi_env env_;
  v8::Isolate* isolate_;
  segment::Segment& segment_;
  const HeldValues* held_;
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();

  // Of the loop's thread.
  bool has_marker_queued_ = false;
  bool is_at_entry_ = false;        ///< The last interrupt was served as a function was being entered.
  std::array<Tagged, 3> owners_{};  ///< Of its innermost frames.
  std::map<Tagged, std::uint64_t> definitions_;

  std::atomic<Interrupt> interrupt_{Interrupt::kNone};
  std::unique_ptr<Taken> exact_;  ///< The loop's thread has it from kAsked until kServed.

  // Of the helper thread.
  std::uint64_t connection_ = 0;
  std::uint64_t interrupts_ = 0;
  std::optional<segment::ScriptFrame> builtin_;  ///< What was running when the last interrupt was asked for.
  bool has_sent_ = false;
  bool owes_sample_ = false;
  bool was_in_native_code_ = false;
  Instant asked_in_;
  std::pair<Instant, std::uint64_t> last_outside_scripts_;
};

}  // namespace loopcore::node
