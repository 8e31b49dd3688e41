#pragma once

#include <cstdint>
#include <string>

namespace loopscope {

/// The name of a call in which a thread can sleep, or else its number.
std::string system_call_name(std::int64_t number);

}  // namespace loopscope
