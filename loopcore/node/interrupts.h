#pragma once

#include <atomic>
#include <memory>

#include "loopcore/node/heap_gauge.h"
#include "loopcore/node/script_stack.h"
#include "loopcore/node/v8_api.h"

namespace loopcore::node {

/// Has V8 call back on the loop's thread, at its next check for interrupts. That is at a call or a loop, and never
/// within a built-in, so a stack that is taken there is only for where no better one can be had.
class Interrupts {
 public:
  Interrupts(napi_env env, v8::Isolate* isolate, segment::Segment& segment, HeapGauge& gauge,
             std::shared_ptr<ScriptStackSender> sender);
  Interrupts(const Interrupts&) = delete;
  Interrupts& operator=(const Interrupts&) = delete;
  ~Interrupts();

  // On the helper thread. See StackSource. Without `walked`, the stack is asked of V8.
  void request(const segment::SampleHeader* stack_for, std::unique_ptr<HostFrames> walked, const Outbox& outbox);
  bool collect();

 private:
  enum class State { kNone, kAsked, kServed };
  struct Taken {
    segment::SampleHeader header;
    std::unique_ptr<HostFrames> walked;
    std::vector<segment::ScriptFrame> frames{};
  };

  static void serve(v8::Isolate* isolate, void* data);
  void take_stack();
  void mark_microtask_queue();

  napi_env env_;
  v8::Isolate* isolate_;
  segment::Segment& segment_;
  HeapGauge& gauge_;
  std::shared_ptr<ScriptStackSender> sender_;
  std::atomic<State> state_{State::kNone};
  std::shared_ptr<Taken> taken_;  ///< Null if no stack is wanted. The loop's thread has it from kAsked until kServed.
  Instant wanted_until_;
  bool has_marker_queued_ = false;
};

/// The innermost `most` frames, as V8 gives them. On the loop's thread.
std::vector<segment::ScriptFrame> current_frames(napi_env env, v8::Isolate* isolate, int most,
                                                 SourceMaps* maps = nullptr);

}  // namespace loopcore::node
