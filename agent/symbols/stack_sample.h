#pragma once

#include <optional>

#include "agent/ingest/untrusted.h"
#include "loopscope/v1/incident.pb.h"

namespace loopscope {

/// One stack, with names. Nothing of the raw memory is left in it.
struct StackSample {
  Instant at;
  v1::Stack stack{};
  /// Not zero if it was taken during or just after a native call from JavaScript: the same for all of that call.
  std::uint64_t native_call = 0;
  bool is_afterwards = false;  ///< See ScriptStack::Precision.
  std::optional<v1::Request> request{};
};

}  // namespace loopscope
