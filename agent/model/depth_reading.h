#pragma once

#include <cstdint>

#include "agent/model/wall_time.h"
#include "loopcore/segment/layout.h"

namespace loopscope {

/// The highest depth of each queue from one moment until the next reading.
struct DepthReading {
  WallTime since;
  loopcore::segment::PerQueue<std::uint32_t> highest;
};

}  // namespace loopscope
