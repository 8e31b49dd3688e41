#pragma once

#include "agent/core/incident.h"

namespace loopscope {

/// A kind of work that has advice of its own.
struct KnownCall {
  std::string_view file;           ///< A part of it, or empty for a built-in or native code.
  const char* function;            ///< Several parts of names, with | between them.
  const char* advice;              ///< {} is the call.
  const char* activity = nullptr;  ///< If it is what Node does with no JavaScript running.
};

/// By what the culprit called or, with no culprit, by what is in over half of the stacks. Null if it is none of them.
const KnownCall* known_call(const Incident& stall);

}  // namespace loopscope
