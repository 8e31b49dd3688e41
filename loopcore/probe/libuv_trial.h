#pragma once

#include <cstdint>

#include "loopcore/probe/libuv.h"

namespace loopcore {

/// What the probe may assume of a libuv's private fields.
enum class LibuvTrust : std::uint8_t { kNone, kPhases, kPhasesAndPool };

/// All of a release whose source was checked. A later one gets what a trial has shown: a small program is run on a loop
/// of its own, unwatched and then watched. That happens once, in a copy of the process, where a crash harms nothing.
LibuvTrust trust_in(const Libuv& libuv, const void* address_in_libuv);

}  // namespace loopcore
