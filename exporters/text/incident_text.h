#pragma once

#include <string>

#include "loopscope/v1/service.pb.h"

namespace loopscope::text {

/// One sentence on what happened.
std::string summary(const v1::Incident& incident);
/// One sentence on what usually fixes it.
std::string advice(const v1::Incident& incident);

/// The innermost frames of the heaviest stack that has the culprit, down to that at least, as lines without an ending.
std::vector<std::string> top_frames(const v1::Incident& incident, int count);

/// For `loopscope show`.
std::string incident_page(const v1::Incident& incident);
/// For `loopscope incidents`.
std::string incident_table(const v1::ListIncidentsResponse& list);

}  // namespace loopscope::text
