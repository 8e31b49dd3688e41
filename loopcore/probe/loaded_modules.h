#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "loopcore/proc/memory.h"

namespace loopcore {

/// Of the program or library that holds the address.
Extent extent_of_module(const void* address);

/// Either part may be empty.
struct Exported {
  std::string module;
  std::string symbol;
};
Exported exported_at(const void* address);

/// The code of each Node addon but the probe. It takes no lock, and is safe while a worker unloads its addons.
std::vector<Extent> loaded_addons();

}  // namespace loopcore
