#pragma once

#include <string>
#include <vector>

#include "loopscope/v1/service.pb.h"

namespace loopscope::prometheus {

/// The parts of an answer, in order.
using Body = std::vector<std::string>;

/// Prometheus's text format. No two of the loops may share a service, process and loop.
Body exposition(const v1::ListLoopsResponse& fleet);

}  // namespace loopscope::prometheus
