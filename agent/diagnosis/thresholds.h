#pragma once

#include "agent/ingest/untrusted.h"

namespace loopscope {

struct Thresholds {
  Nanos stall;
  Nanos sample_after;  ///< How long an iteration runs before its stack is sampled.
};

}  // namespace loopscope
