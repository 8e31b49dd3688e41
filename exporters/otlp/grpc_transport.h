#pragma once

#include "exporters/delivery/transport.h"
#include "exporters/otlp/settings.h"

namespace loopscope::otlp {

std::unique_ptr<delivery::Transport> grpc_transport(const Settings& settings);

}  // namespace loopscope::otlp
