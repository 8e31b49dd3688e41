#include "loopcore/probe/import_patch.h"

#include <elf.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <span>

#include "loopcore/terms/platform.h"

// NOLINTBEGIN(performance-no-int-to-ptr): ELF describes a loaded module in integers
namespace loopcore {
namespace {

class Module {
 public:
  explicit Module(const dl_phdr_info& info) : base_(info.dlpi_addr), headers_(info.dlpi_phdr, info.dlpi_phnum) {}

  [[nodiscard]] bool holds(const void* address) const {
    const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(address) - base_;
    for (const auto& header : headers_) {
      if (header.p_type == PT_LOAD && offset - header.p_vaddr < header.p_memsz) return true;
    }
    return false;
  }

  bool patch(std::string_view symbol, void* replacement, void** previous) const {
    const auto* symbols = table<Elf64_Sym>(DT_SYMTAB);
    const auto* strings = table<char>(DT_STRTAB);
    bool patched = false;
    for (const auto relocations : {relocations(DT_JMPREL, DT_PLTRELSZ), relocations(DT_RELA, DT_RELASZ)}) {
      for (const auto& relocation : relocations) {
        if (!platform::is_import(ELF64_R_TYPE(relocation.r_info))) continue;
        if (symbol != strings + symbols[ELF64_R_SYM(relocation.r_info)].st_name) continue;
        auto* slot = reinterpret_cast<void**>(base_ + relocation.r_offset);
        if (void* current = __atomic_load_n(slot, __ATOMIC_ACQUIRE); current != replacement) {
          // An import that is not yet bound points at a stub in its own module.
          if (!holds(current)) __atomic_store_n(previous, current, __ATOMIC_RELEASE);
          if (!write(slot, replacement)) return false;
        }
        patched = true;
      }
    }
    return patched;
  }

 private:
  [[nodiscard]] std::uintptr_t dynamic(Elf64_Sxword tag) const {
    for (const auto& header : headers_) {
      if (header.p_type != PT_DYNAMIC) continue;
      for (auto* entry = reinterpret_cast<Elf64_Dyn*>(base_ + header.p_vaddr); entry->d_tag != DT_NULL; ++entry) {
        if (entry->d_tag == tag) return entry->d_un.d_val;
      }
    }
    return 0;
  }

  template <class Entry>
  [[nodiscard]] const Entry* table(Elf64_Sxword tag) const {
    // glibc adds the base to these entries in place, unless they are read-only.
    const std::uintptr_t value = dynamic(tag);
    return reinterpret_cast<const Entry*>(value < base_ ? value + base_ : value);
  }

  [[nodiscard]] std::span<const Elf64_Rela> relocations(Elf64_Sxword tag, Elf64_Sxword size_tag) const {
    return {table<Elf64_Rela>(tag), dynamic(size_tag) / sizeof(Elf64_Rela)};
  }

  bool write(void** slot, void* value) const {
    const auto page_size = static_cast<std::uintptr_t>(getpagesize());
    const std::uintptr_t page = reinterpret_cast<std::uintptr_t>(slot) & ~(page_size - 1);
    bool read_only = false;
    for (const auto& header : headers_) {
      // The loader protects whole pages alone, so the one in which the range ends stays writable.
      const std::uintptr_t start = base_ + header.p_vaddr;
      read_only |=
          header.p_type == PT_GNU_RELRO && page + page_size > start && page + page_size <= start + header.p_memsz;
    }
    if (read_only && mprotect(reinterpret_cast<void*>(page), page_size, PROT_READ | PROT_WRITE) != 0) return false;
    __atomic_store_n(slot, value, __ATOMIC_RELEASE);
    if (read_only) mprotect(reinterpret_cast<void*>(page), page_size, PROT_READ);
    return true;
  }

  std::uintptr_t base_;
  std::span<const Elf64_Phdr> headers_;
};

template <class IsChosen>
bool patch_modules(IsChosen is_chosen, std::string_view symbol, void* replacement, void** previous) {
  bool patched = false;
  // Patching inside the callback borrows the loader's lock, so two threads cannot undo each other's mprotect.
  auto visit = [&](const dl_phdr_info& info) {
    if (is_chosen(info)) patched |= Module(info).patch(symbol, replacement, previous);
    return 0;
  };
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* data) { return (*static_cast<decltype(visit)*>(data))(*info); },
      &visit);
  return patched;
}

}  // namespace

bool patch_import(const void* address_in_module, std::string_view symbol, void* replacement, void** previous) {
  const auto is_chosen = [=](const dl_phdr_info& info) {
    return address_in_module == nullptr || Module(info).holds(address_in_module);
  };
  return patch_modules(is_chosen, symbol, replacement, previous);
}

bool patch_import_in(std::string_view library, std::string_view symbol, void* replacement, void** previous) {
  const auto is_chosen = [=](const dl_phdr_info& info) {
    return std::string_view(info.dlpi_name).find(library) != std::string_view::npos;
  };
  return patch_modules(is_chosen, symbol, replacement, previous);
}

}  // namespace loopcore
// NOLINTEND(performance-no-int-to-ptr)
