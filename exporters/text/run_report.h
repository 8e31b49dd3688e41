#pragma once

#include <string>

#include "loopscope/v1/report.pb.h"

namespace loopscope::text {

/// The same for incidents that are repeats of each other.
std::string group_of(const v1::Incident& incident);

/// What `loopscope run` prints. The findings come last, where the eye is when a command ends.
std::string run_report(const v1::RunReport& report);

}  // namespace loopscope::text
