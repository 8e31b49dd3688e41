#pragma once

#include <string>

#include "loopscope/v1/report.pb.h"

namespace loopscope::text {

/// What `loopscope diagnose` prints: a line for each loop, and then what has blocked them.
std::string diagnosis_page(const v1::RunReport& report);

}  // namespace loopscope::text
