#pragma once

// The visual report: one file that fetches nothing. Its scripts draw the message that it carries as JSON.

#include <string>

#include "loopscope/v1/report.pb.h"

namespace loopscope::html {

std::string page(const v1::Incident& incident);
std::string page(v1::RunReport report);
std::string page(const v1::ProfileReport& report);
std::string page(const v1::BusyProfile& profile);

}  // namespace loopscope::html
