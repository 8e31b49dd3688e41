#pragma once

#include <string>

namespace loopscope {

/// gRPC says why it failed only in a dense log line of its own. This keeps those off stderr.
void capture_grpc_log();

/// The operating system's reason in the last such line, or else the line.
std::string last_grpc_error();

}  // namespace loopscope
