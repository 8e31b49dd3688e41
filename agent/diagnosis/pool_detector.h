#pragma once

#include "agent/diagnosis/lifecycle.h"

namespace loopscope {

/// Sees when a loop's jobs begin to wait longer than the threshold for a thread of the pool, and when that is over.
class PoolDetector final : public Detector {
 public:
  PoolDetector(LoopRef loop, Nanos threshold) : loop_(std::move(loop)), threshold_(threshold) {}

  void observe(const Reading& reading, Lifecycle& lifecycle) override;
  void loop_left(Instant at, Outcome how) override;

 private:
  struct Backlog;

  LoopRef loop_;
  Nanos threshold_;
  std::shared_ptr<Backlog> open_;
  std::uint32_t most_jobs_ = 0;  ///< Since the pool last had nothing waiting.
};

}  // namespace loopscope
