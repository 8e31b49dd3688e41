#pragma once

#include <string>

#include "loopscope/v1/span.pb.h"

namespace loopscope::text {

/// One line of `loopscope tail`, in local time.
std::string span_line(const v1::Span& span);

}  // namespace loopscope::text
