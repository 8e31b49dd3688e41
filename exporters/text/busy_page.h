#pragma once

#include <string>

#include "loopscope/v1/report.pb.h"

namespace loopscope::text {

/// For `loopscope profile --since`.
std::string busy_page(const v1::BusyProfile& profile);
/// Its few heaviest routes and lines, for the report of a run.
std::string busy_section(const v1::BusyProfile& profile);

}  // namespace loopscope::text
