#pragma once

#include "agent/core/incident.h"

namespace loopscope {

inline constexpr std::size_t kMostStacksOfAnIncident = 48;

/// For an incident that has its blame. A rare stack gives its weight to a similar one of the same blocker, so that a
/// flame graph of what is kept gives each blocker the share that the verdict does. The heaviest still come first.
void keep_few_stacks(Incident& incident);

}  // namespace loopscope
