#pragma once

#include "agent/core/incident.h"

namespace loopscope {

/// Gives a backlog that has all else its summary and advice. `waited` is for how long any of its jobs was waiting.
/// `stopped` is zero unless a pause of the process explains it.
void explain_backlog(Incident& backlog, Nanos waited, Nanos stopped);

}  // namespace loopscope
