#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "loopcore/node/heap_reader.h"
#include "loopcore/node/source_maps.h"
#include "loopcore/probe/stack_source.h"

namespace loopcore::node {

/// Takes JavaScript stacks, with no signal.
///
/// It asks V8 for an interrupt, which running JavaScript serves within microseconds, with exact lines and inlined
/// functions. If that is not served, the thread is in a native call, and its frames are read from outside. JavaScript
/// serves an interrupt at the next call or loop, so while that is still unserved those frames have not changed.
class ScriptSampler final : public StackSource {
 public:
  ScriptSampler(napi_env env, v8::Isolate* isolate, segment::Segment& segment);
  ScriptSampler(const ScriptSampler&) = delete;
  ScriptSampler& operator=(const ScriptSampler&) = delete;
  ~ScriptSampler();

  // On the loop's thread.
  void start(napi_value landmark, napi_value request_holder);
  void gc_begins_or_ends() { ++gc_epoch_; }
  /// When a GC may move or free old objects.
  void forget_functions() { definitions_.clear(); }

  bool ask() override;
  void glance(const Outbox& outbox) override;
  bool collect(const Outbox& outbox) override;
  [[nodiscard]] bool is_in_debugger(const Sleep& sleep) const override;

 private:
  enum class Interrupt { kNone, kAsked, kServing, kServed };
  struct Taken {
    segment::ScriptStack stack;
    std::size_t frames;
  };

  static void serve_interrupt(v8::Isolate* isolate, void* data);
  void request_interrupt();
  void take_exact_stack();
  std::uint64_t definition_in(napi_value frame);
  void mark_microtask_queue();
  void read_from_outside(const Outbox& outbox);
  void add_request(Taken& taken) const;
  void send(const Outbox& outbox, const Taken& taken);

  napi_env env_;
  v8::Isolate* isolate_;
  segment::Segment& segment_;
  std::optional<HeapReader> heap_;
  std::uintptr_t* request_holder_ = nullptr;
  SourceMaps source_maps_;
  std::atomic<std::uint32_t> gc_epoch_{0};  ///< Odd during a pause.

  // Of the loop's thread.
  bool has_marker_queued_ = false;
  std::map<Tagged, std::uint64_t> definitions_;

  std::atomic<Interrupt> interrupt_{Interrupt::kNone};
  std::unique_ptr<Taken> exact_;  ///< The loop's thread has it from kAsked until kServed.

  // Of the helper thread.
  std::uint64_t connection_ = 0;
  std::uint64_t interrupts_ = 0;
  bool has_sent_ = false;
  bool owes_sample_ = false;
  bool was_in_native_code_ = false;
  Instant asked_in_;
  std::pair<Instant, std::uint64_t> last_outside_scripts_;
};

}  // namespace loopcore::node
