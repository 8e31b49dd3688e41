#pragma once

#include <string>

#include "loopscope/v1/report.pb.h"

namespace loopscope::text {

/// The seconds that none of its stacks has.
double without_stack(const v1::Profile& profile);

/// A line for each stack, outermost frame first, with its milliseconds: what flamegraph.pl and speedscope read.
std::string folded(const v1::Incident& incident);
/// Each stack begins with its loop.
std::string folded(const v1::ProfileReport& report);
/// Each stack begins with its loop, and then its route if it has one.
std::string folded(const v1::BusyProfile& profile);

/// One sentence on where the time went.
std::string summary(const v1::Profile& profile);
/// For `loopscope profile`.
std::string profile_page(const v1::ProfileReport& report);

}  // namespace loopscope::text
