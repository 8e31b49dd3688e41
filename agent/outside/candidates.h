#pragma once

#include "agent/outside/process.h"

namespace loopscope {

struct Candidate {
  pid_t pid;
  uid_t user;
  std::string runtime;  ///< "node" or "libuv"
  std::string command;
};

/// The processes that are Node or have a shared libuv. Of other users', only the name can tell.
std::vector<Candidate> find_candidates();

}  // namespace loopscope
