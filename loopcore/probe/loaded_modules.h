#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

namespace loopcore {

/// Where a program or a library is loaded.
struct Extent {
  std::uintptr_t start = 0;
  std::uintptr_t end = 0;

  [[nodiscard]] bool holds(std::uintptr_t address) const { return address >= start && address < end; }
  [[nodiscard]] bool holds(const void* address) const { return holds(reinterpret_cast<std::uintptr_t>(address)); }
};

/// Of the one that holds the address.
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
