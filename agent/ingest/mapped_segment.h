#pragma once

#include <memory>

#include "agent/ingest/untrusted.h"

namespace loopscope {

/// The agent's mapping of a probe's segment. The probe can change any byte of it at any time.
using MappedSegment = std::shared_ptr<segment::Segment>;

/// Checks that reading it can never fault. Throws Refusal.
MappedSegment map_segment(int untrusted_memfd);

}  // namespace loopscope
