#pragma once

#include <cstdint>

#include "agent/model/loop_identity.h"
#include "loopscope/v1/loop.pb.h"

namespace loopscope {

/// Says what a loop cannot report and why. `hindrances` are bits of segment::Hindrance.
void add_gaps(const LoopIdentity& identity, std::uint64_t hindrances, v1::Loop& loop);

}  // namespace loopscope
