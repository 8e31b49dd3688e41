#pragma once

#include "agent/core/incident.h"

namespace loopscope {

// For an incident whose cause is that memory ran out.
/// "V8 aborted because its heap was full, with 148 MiB alive of the 150 MiB allowed"
std::string memory_phrase(const Incident& incident);
std::string memory_advice(const Incident& incident);

/// For one of any cause, whose process has died.
void add_ending(Incident& incident, int wait_status);

}  // namespace loopscope
