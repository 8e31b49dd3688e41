#pragma once

// Which code the samples of a tally blame.

#include "agent/core/incident.h"
#include "agent/profile/stack_tally.h"

namespace loopscope {

/// Whether any of the program's own functions in it could be blamed.
bool has_own_code(const Stack& stack);

/// The deepest frame of the program's own code that is in over half of the samples, or with none, of a dependency.
/// For `repetition` it is the outermost instead: the callback itself.
std::optional<Frame> common_frame(const StackTally& tally, bool repetition);

/// Divides the time among the functions that have a tenth of it or more, the heaviest first. A cause here is only
/// kCpu or kBlockingCall, by whether the thread slept. For `repetition` there is one at most, the common frame.
/// One sample among others may have fallen in a function that took no time to speak of. So a minor blocker needs two,
/// unless each sample's time was measured.
std::vector<Blocker> blockers(const StackTally& tally, bool repetition, std::uint32_t least_samples = 2);

/// For time that is mostly in the runtime's JavaScript: the function of the program that is seen most under it.
std::optional<Frame> driver(const StackTally& tally);

/// If over half of the samples name the same one.
std::optional<Request> common_request(const StackTally& tally);

}  // namespace loopscope
