#pragma once

#include "agent/outside/process.h"

namespace loopscope {

/// Throws unless the process exists and its memory may be read. The message says what is missing and how to get it.
void require_access(const OutsideProcess& process);

}  // namespace loopscope
