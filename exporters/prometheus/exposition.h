#pragma once

#include <string>

#include "loopscope/v1/service.pb.h"

namespace loopscope::prometheus {

/// Prometheus's text format. No two of the loops may share a service, process and loop.
std::string exposition(const v1::ListLoopsResponse& fleet);

}  // namespace loopscope::prometheus
