#pragma once

#include <uv.h>

#include <cstddef>
#include <optional>

#include "loopcore/loop.h"
#include "loopcore/probe/loop_probe.h"
#include "loopcore/runtime/pool_job.h"
#include "loopcore/runtime/strands.h"

namespace loopcore::detail {

/// The runtime's use of the probe. With the probe off, each method does nothing and reads no clock.
///
/// A callback is recorded together with the ticks and microtasks that it causes, and named after the slowest of them.
class Meter final : private CallbackNamer {
 public:
  Meter(uv_loop_t& loop, const LoopOptions& options);

  /// This one reads a clock even with the probe off.
  Instant now() { return probe_ ? probe_->clock().now() : loopcore::now(); }
  Instant stamp() { return probe_ ? now() : Instant{}; }
  /// When the running piece of code began.
  [[nodiscard]] Instant piece_since() const { return piece_since_; }

  void begin_callback() {
    if (!probe_) return;
    piece_since_ = now();
    slowest_ = {};
    name_ = {};
    // Start-up and the before-exit hook are no phase's callbacks.
    Recorder& recorder = probe_->recorder();
    if (recorder.is_busy() && recorder.phase() != Phase::kStartup) recorder.begin_callback(piece_since_);
  }

  void end_piece(const Origin& origin) {
    if (!probe_) return;
    const Instant at = now();
    if (at - piece_since_ >= slowest_) {
      slowest_ = at - piece_since_;
      name_ = origin;
    }
    piece_since_ = at;
  }

  void end_callback() {
    if (probe_) probe_->recorder().end_callback(piece_since_);
  }

  void timer_fired(const Origin& origin, Instant due, Nanos delay) {
    if (!probe_) return;
    name_ = origin;
    probe_->recorder().timer_fired(probe_->recorder().callback_since(), due, delay);
  }

  void set_depth(Queue queue, std::size_t depth) {
    if (probe_) probe_->recorder().queue(queue).set(static_cast<std::int32_t>(depth));
  }

  /// The piece that begins now was queued at `since`.
  void waited(Queue queue, Instant since) {
    if (!probe_) return;
    segment::QueueWait& wait = probe_->segment().queue_waits[queue];
    wait.observe(std::max(piece_since_ - since, Nanos{0}));
    if (queue == Queue::kImmediates) return;
    segment::Drained& drained = probe_->segment().drained;
    (queue == Queue::kNextTick ? drained.ticks : drained.microtasks)
        .store(static_cast<std::uint32_t>(wait.count.load(std::memory_order_relaxed)), std::memory_order_relaxed);
  }

  void detach() { probe_.reset(); }

 private:
  bool name_running_callback(segment::Name& name) override;

  Strands strands_;
  PoolJobNamer job_namer_;
  std::optional<LoopProbe> probe_;
  Instant piece_since_;
  Nanos slowest_{};
  Origin name_;
};

}  // namespace loopcore::detail
