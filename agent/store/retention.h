#pragma once

#include <chrono>
#include <cstdint>

namespace loopscope {

struct Retention {
  std::chrono::nanoseconds age = std::chrono::days{30};
  std::int64_t bytes = 64 << 20;          ///< Of incidents.
  std::int64_t profile_bytes = 48 << 20;  ///< Both together fit the volume of the Kubernetes example.
};

}  // namespace loopscope
