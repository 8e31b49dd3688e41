#pragma once

#include <string>

#include "loopscope/v1/report.pb.h"

namespace loopscope::text {

/// What `loopscope run` prints. The findings come last, where the eye is when a command ends.
std::string run_report(const v1::RunReport& report);

}  // namespace loopscope::text
