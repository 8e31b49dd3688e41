#pragma once

#include <string>

#include "loopcore/segment/handshake.h"

namespace loopcore {

/// What a host knows of its process. The first loop's description stands for all.
struct ProcessDescription {
  std::string service_name;  ///< OpenTelemetry's variables override it. Empty means the program's name.
  std::string service_version;
  std::string runtime;
  std::string runtime_version;
  std::string libuv_version;
  terms::Role role = terms::Role::kService;
};

/// Throws AttachError.
segment::Hello hello_of(const ProcessDescription& process);

}  // namespace loopcore
