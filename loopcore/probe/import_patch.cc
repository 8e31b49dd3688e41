#include "loopcore/probe/import_patch.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include "loopcore/probe/elf_module.h"
#include "loopcore/probe/loaded_modules.h"
#include "loopcore/terms/platform.h"

// NOLINTBEGIN(performance-no-int-to-ptr): ELF describes a loaded module in integers
namespace loopcore {
namespace {

bool write_slot(const ElfModule& module, void** slot, void* value) {
  const auto page_size = static_cast<std::uintptr_t>(getpagesize());
  const std::uintptr_t page = reinterpret_cast<std::uintptr_t>(slot) & ~(page_size - 1);
  bool read_only = false;
  for (const auto& header : module.headers) {
    // The loader protects whole pages alone, so the one in which the range ends stays writable.
    const std::uintptr_t start = module.base + header.p_vaddr;
    read_only |=
        header.p_type == PT_GNU_RELRO && page + page_size > start && page + page_size <= start + header.p_memsz;
  }
  if (read_only && mprotect(reinterpret_cast<void*>(page), page_size, PROT_READ | PROT_WRITE) != 0) return false;
  __atomic_store_n(slot, value, __ATOMIC_RELEASE);
  if (read_only) mprotect(reinterpret_cast<void*>(page), page_size, PROT_READ);
  return true;
}

bool patch_module(const ElfModule& module, std::string_view symbol, void* replacement, void** previous) {
  const auto relocations_at = [&module](Elf64_Sxword tag, Elf64_Sxword size_tag) {
    return std::span(module.table<Elf64_Rela>(tag), module.dynamic(size_tag) / sizeof(Elf64_Rela));
  };
  const auto* symbols = module.table<Elf64_Sym>(DT_SYMTAB);
  const auto* strings = module.table<char>(DT_STRTAB);
  bool patched = false;
  for (const auto relocations : {relocations_at(DT_JMPREL, DT_PLTRELSZ), relocations_at(DT_RELA, DT_RELASZ)}) {
    for (const auto& relocation : relocations) {
      if (!platform::is_import(ELF64_R_TYPE(relocation.r_info))) continue;
      const char* name = strings + symbols[ELF64_R_SYM(relocation.r_info)].st_name;
      if (*name != symbol.front() || symbol != name) continue;
      auto* slot = reinterpret_cast<void**>(module.base + relocation.r_offset);
      if (void* current = __atomic_load_n(slot, __ATOMIC_ACQUIRE); current != replacement) {
        // An import that is not yet bound points at a stub in its own module.
        if (!module.holds(current)) __atomic_store_n(previous, current, __ATOMIC_RELEASE);
        if (!write_slot(module, slot, replacement)) return false;
      }
      patched = true;
    }
  }
  return patched;
}

template <class IsChosen>
bool patch_modules(IsChosen is_chosen, std::string_view symbol, void* replacement, void** previous) {
  bool patched = false;
  // Patching inside the visit borrows the loader's lock, so two threads cannot undo each other's mprotect.
  visit_modules([&](const ElfModule& module) {
    if (is_chosen(module)) patched |= patch_module(module, symbol, replacement, previous);
  });
  return patched;
}

}  // namespace

bool patch_import(const void* address_in_module, std::string_view symbol, void* replacement, void** previous) {
  const auto is_chosen = [=](const ElfModule& it) {
    return address_in_module == nullptr || it.holds(address_in_module);
  };
  return patch_modules(is_chosen, symbol, replacement, previous);
}

/// A program that takes the function's address exports its own stub under that name, which would lead back to the hook.
void* target_of_import(const void* address_in_module, const char* symbol) {
  void* const first = dlsym(RTLD_DEFAULT, symbol);
  return first != nullptr && !extent_of_module(address_in_module).holds(first) ? first : dlsym(RTLD_NEXT, symbol);
}

bool patch_import_in(std::string_view library, std::string_view symbol, void* replacement, void** previous) {
  const auto is_chosen = [=](const ElfModule& it) { return it.path.find(library) != std::string_view::npos; };
  return patch_modules(is_chosen, symbol, replacement, previous);
}

}  // namespace loopcore
// NOLINTEND(performance-no-int-to-ptr)
