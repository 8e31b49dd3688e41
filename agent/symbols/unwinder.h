#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "agent/symbols/elf_file.h"

namespace loopscope {

/// The library that holds an address of a process.
struct CodeAt {
  bool is_mapped = false;
  const ElfFile* file = nullptr;  ///< Null if it could not be had.
  std::uint64_t bias = 0;         ///< What was added to the file's own addresses.
  bool is_program = false;
  bool is_musl = false;
};

/// An address in each call of a copied stack, innermost first. It goes by the files'
/// call frame information, so it needs no frame pointers, and ends at generated code.
std::vector<std::uint64_t> unwind(const NativeSample& sample, const std::function<CodeAt(std::uint64_t)>& code_at);

}  // namespace loopscope
