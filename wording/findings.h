#pragma once

// Which of a run's incidents and late timers are findings, which belong together, and in what order they are told.

#include "loopscope/v1/report.pb.h"

namespace loopscope::wording {

inline constexpr std::string_view kIncidentFinding = "incident";
inline constexpr std::string_view kTimerFinding = "late_timer";
inline constexpr std::string_view kStartupFinding = "startup";

v1::Findings findings_of(const v1::RunReport& report);

}  // namespace loopscope::wording
