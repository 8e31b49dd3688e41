#pragma once

#include "agent/diagnosis/lifecycle.h"
#include "agent/diagnosis/pool_use.h"

namespace loopscope {

/// Sees when a loop's jobs begin to wait longer than the threshold for a thread of the pool, and when that is over.
class PoolDetector final : public Detector {
 public:
  PoolDetector(LoopRef loop, Nanos threshold, PoolUse& use)
      : loop_(std::move(loop)), threshold_(threshold), use_(use) {}

  void observe(const Reading& reading, Lifecycle& lifecycle) override;
  void loop_left(Instant at, Outcome how) override;

 private:
  struct Backlog;

  void gather(const Reading& reading);

  LoopRef loop_;
  Nanos threshold_;
  PoolUse& use_;
  std::shared_ptr<Backlog> open_;
  Instant last_reading_;
  // Since the first notable wait, which may be well before the threshold is passed.
  std::shared_ptr<PoolEvidence> evidence_;
  Instant gathering_since_;
  Nanos stopped_{};
  std::uint32_t most_jobs_ = 0;
};

}  // namespace loopscope
