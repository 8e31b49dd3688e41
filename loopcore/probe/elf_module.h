#pragma once

#include <elf.h>
#include <link.h>

#include <cstdint>
#include <span>
#include <string_view>

// NOLINTBEGIN(performance-no-int-to-ptr): ELF describes a loaded module in integers
namespace loopcore {

/// A program or library as it is loaded.
struct ElfModule {
  std::uintptr_t base;
  std::span<const Elf64_Phdr> headers;
  std::string_view path;

  [[nodiscard]] bool holds(const void* address) const {
    const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(address) - base;
    for (const auto& header : headers) {
      if (header.p_type == PT_LOAD && offset - header.p_vaddr < header.p_memsz) return true;
    }
    return false;
  }

  /// Zero if it has no such entry.
  [[nodiscard]] std::uintptr_t dynamic(Elf64_Sxword tag) const {
    for (const auto& header : headers) {
      if (header.p_type != PT_DYNAMIC) continue;
      for (auto* entry = reinterpret_cast<Elf64_Dyn*>(base + header.p_vaddr); entry->d_tag != DT_NULL; ++entry) {
        if (entry->d_tag == tag) return entry->d_un.d_val;
      }
    }
    return 0;
  }

  template <class Entry>
  [[nodiscard]] const Entry* table(Elf64_Sxword tag) const {
    // glibc adds the base to these entries in place, unless they are read-only.
    const std::uintptr_t value = dynamic(tag);
    return reinterpret_cast<const Entry*>(value < base ? value + base : value);
  }
};

/// The program comes first. No module is unloaded meanwhile, but unlike dladdr this does not wait for another thread's
/// dlopen to read its file and run its constructors.
template <class Visitor>
void visit_modules(Visitor visit) {
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* data) {
        (*static_cast<Visitor*>(data))(
            ElfModule{info->dlpi_addr, {info->dlpi_phdr, info->dlpi_phnum}, info->dlpi_name});
        return 0;
      },
      &visit);
}

}  // namespace loopcore
// NOLINTEND(performance-no-int-to-ptr)
