#pragma once

#include "agent/core/events.h"
#include "agent/outside/process.h"

namespace loopscope {

/// Looks at a process that has no probe for a while, and then publishes each loop's incidents and figures. It ends
/// early if the process does, or once `is_wanted` says no. Throws, with a message for the user.
void examine(const OutsideProcess& process, Nanos length, Nanos stall_threshold, const std::function<bool()>& is_wanted,
             const std::function<void(Event)>& publish);

}  // namespace loopscope
