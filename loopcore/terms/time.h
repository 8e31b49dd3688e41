#pragma once

#include <chrono>

namespace loopcore {

/// In a segment, both are signed 64-bit counts of nanoseconds. An Instant is CLOCK_MONOTONIC.
using Nanos = std::chrono::nanoseconds;
using Instant = std::chrono::time_point<std::chrono::steady_clock, Nanos>;

inline Instant now() { return std::chrono::steady_clock::now(); }

}  // namespace loopcore
