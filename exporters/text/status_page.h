#pragma once

#include <string>

#include "loopscope/v1/service.pb.h"

namespace loopscope::text {

struct Status {
  std::string page;
  unsigned problems = 0;
};

/// For `loopscope status`: what works, and each problem with its fix.
Status status(const v1::ListLoopsResponse& fleet, const std::string& folder);

}  // namespace loopscope::text
