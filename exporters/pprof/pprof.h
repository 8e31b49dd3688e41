#pragma once

#include <span>
#include <string>

#include "loopscope/v1/report.pb.h"

namespace loopscope::pprof {

/// What `go tool pprof` reads. Each sample has its loop, route and phase as labels.
std::string file(const v1::BusyProfile& profile);
/// Of some of its stacks, which are all of one loop. The samples' labels leave that out.
std::string file_of_one_loop(const v1::BusyProfile& profile, std::span<const v1::LabelledStacks* const> stacks);

}  // namespace loopscope::pprof
