#pragma once

#include <functional>

#include "agent/cli/commands.h"
#include "agent/outside/process.h"
#include "loopscope/v1/report.pb.h"

namespace loopscope {

/// For `diagnose`: what the process's agent sees of it in the next while. Empty at once if no agent answers for it.
std::optional<v1::RunReport> ask_agent(const OutsideProcess& process, const DiagnoseOptions& options,
                                       const std::function<bool()>& is_wanted);

}  // namespace loopscope
