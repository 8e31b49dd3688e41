#pragma once

// Makes what a probe wrote safe to compute with and to pass on.

#include <algorithm>
#include <string>
#include <string_view>

#include "loopcore/segment/time.h"

namespace loopscope {

using loopcore::Instant;
using loopcore::Nanos;

/// Small enough that sums of a few never overflow.
inline constexpr Nanos kLongestTime = std::chrono::years{20};

constexpr Nanos bounded(Nanos untrusted) { return std::clamp(untrusted, Nanos{0}, kLongestTime); }
constexpr Instant bounded(Instant untrusted) { return Instant{bounded(untrusted.time_since_epoch())}; }

constexpr double seconds(Nanos duration) { return std::chrono::duration<double>(duration).count(); }

/// Protobuf refuses any other string, and Prometheus a whole scrape that holds one.
std::string valid_utf8(std::string_view untrusted);

}  // namespace loopscope
