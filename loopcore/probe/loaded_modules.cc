#include "loopcore/probe/loaded_modules.h"

#include <array>

#include "loopcore/probe/elf_module.h"
#include "loopcore/proc/memory.h"

namespace loopcore {
namespace {

/// The head of the loader's list, as it tells debuggers of it.
const link_map* first_module() {
  std::uintptr_t for_debuggers = 0;
  visit_modules(
      [&](const ElfModule& module) { for_debuggers = for_debuggers != 0 ? for_debuggers : module.dynamic(DT_DEBUG); });
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto* list = reinterpret_cast<const r_debug*>(for_debuggers);
  return list != nullptr ? list->r_map : nullptr;
}

const link_map* const program_module = first_module();

/// Only the hash table says how many there are: the chain of its highest bucket ends with the last.
std::span<const Elf64_Sym> symbols_of(const ElfModule& module) {
  const auto* symbols = module.table<Elf64_Sym>(DT_SYMTAB);
  if (module.dynamic(DT_GNU_HASH) == 0)
    return {symbols, module.dynamic(DT_HASH) != 0 ? module.table<std::uint32_t>(DT_HASH)[1] : 0};
  const auto* header = module.table<std::uint32_t>(DT_GNU_HASH);
  const std::span buckets(header + 4 + std::size_t{2} * header[2], header[0]);
  std::uint32_t last = buckets.empty() ? 0 : std::ranges::max(buckets);
  if (last < header[1]) return {};
  while (((buckets.data() + buckets.size())[last - header[1]] & 1U) == 0) ++last;
  return {symbols, last + 1};
}

}  // namespace

Extent extent_of_module(const void* address) {
  Extent extent{UINTPTR_MAX, 0};
  visit_modules([&](const ElfModule& module) {
    for (const auto& header : module.headers.first(module.holds(address) ? module.headers.size() : 0)) {
      const std::uintptr_t start = module.base + header.p_vaddr;
      if (header.p_type == PT_LOAD)
        extent = {std::min(extent.start, start), std::max(extent.end, start + header.p_memsz)};
    }
  });
  return extent;
}

Exported exported_at(const void* address) {
  Exported found;
  visit_modules([&](const ElfModule& module) {
    if (!module.holds(address)) return;
    found.module = module.path;
    const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(address) - module.base;
    for (const Elf64_Sym& symbol : symbols_of(module)) {
      if (symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) != STT_TLS &&
          offset - symbol.st_value < symbol.st_size)
        found.symbol = module.table<char>(DT_STRTAB) + symbol.st_name;
    }
  });
  return found;
}

std::vector<Extent> loaded_addons() {
  constexpr int kMostModules = 1024;
  std::vector<Extent> addons;
  const link_map* next = program_module;
  for (int count = 0; next != nullptr && count < kMostModules; ++count) {
    const auto module = read_at<link_map>(reinterpret_cast<std::uintptr_t>(next));
    std::array<char, 1024> name{};
    read_memory(reinterpret_cast<std::uintptr_t>(module.l_name), name.data(), name.size() - 1);
    const std::string_view path = name.data();
    // The dynamic section follows the code.
    if (path.ends_with(".node") && !path.ends_with("/loopscope.node"))
      addons.push_back({module.l_addr, reinterpret_cast<std::uintptr_t>(module.l_ld)});
    next = module.l_next;
  }
  return addons;
}

}  // namespace loopcore
