#pragma once

#include <filesystem>

#include "agent/cli/commands.h"
#include "loopscope/v1/service.pb.h"

namespace loopscope {

/// The folder in which an agent answers on `socket_name`: the chosen one or, with none chosen, a default one.
/// Throws, with a message that says what is wrong and what to do.
std::filesystem::path find_agent(const std::filesystem::path& chosen, const char* socket_name);

/// A request for the chosen loops.
template <class Request = v1::ListLoopsRequest>
Request request_for(const LoopChoice& choice) {
  Request request;
  request.set_service_name(valid_utf8(choice.service_name));
  request.set_loop(valid_utf8(choice.loop));
  return request;
}

v1::StreamSpansRequest request_for(const LoopChoice& choice, Nanos min_duration);

}  // namespace loopscope
