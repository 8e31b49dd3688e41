#pragma once

// The continuous profile, as the API's messages.

#include "agent/profile/recent_work.h"
#include "agent/store/profile_database.h"
#include "loopscope/v1/service.pb.h"

namespace loopscope {

v1::BusyProfile to_message(const BusySummary& summary, WallTime start, WallTime end);
v1::RecentWork to_message(const RecentWork::Heaviest& heaviest);
void add_stacks(const BusyStacks& stacks, v1::BusyProfile& profile);

/// Throws std::invalid_argument for a span that ends before it begins.
v1::BusyProfile read_profile(ProfileDatabase& database, const v1::GetProfileRequest& request);

}  // namespace loopscope
