#pragma once

#include <string>

#include "loopscope/v1/service.pb.h"

namespace loopscope::text {

/// A line for each blocker, with its share.
std::string blame_rows(const v1::Incident& incident, std::string_view indent);
/// For `loopscope show`.
std::string incident_page(const v1::Incident& incident);
/// For `loopscope incidents`.
std::string incident_table(const v1::ListIncidentsResponse& list);

}  // namespace loopscope::text
