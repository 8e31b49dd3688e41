#pragma once

#include "agent/core/loop.h"
#include "agent/core/samples.h"

namespace loopscope {

/// What a piece of the continuous profile is known by, beside its stack.
struct BusyLabels {
  std::string service_name;
  std::string service_version;
  std::string host;
  Slot slot;
  Route route{};
  std::optional<Phase> phase{};
  bool is_in_stall = false;
  ResourceRef resource{};  ///< It is pushed, and not stored.

  auto operator<=>(const BusyLabels&) const = default;
};

/// A piece of one loop's busy time. Together they add up to it.
struct BusySample {
  BusyLabels labels;
  Instant at;
  WeightedStack seen;  ///< Its stack is null if no function was running, or none was seen.
};

}  // namespace loopscope
