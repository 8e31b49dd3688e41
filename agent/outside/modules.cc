#include "agent/outside/modules.h"

#include <gelf.h>

#include "agent/symbols/elf_file.h"
#include "wording/wording.h"

namespace loopscope {
namespace {

using loopcore::Mapping;

/// Node has a hundred thousand others.
bool is_of_interest(std::string_view symbol) {
  return std::ranges::any_of(std::array{"v8dbg_", "uv_run", "_ZN2v88internal7Version", "_ZN4node11per_process",
                                        "_ZN4node9inspector19MainThreadInterface"},
                             [symbol](const char* start) { return symbol.starts_with(start); });
}

}  // namespace

Modules::Modules(const OutsideProcess& process) : process_(process) {
  for (const Mapping& mapping : mappings_) {
    const auto is = [&](const char* name) { return mapping.path.find(name) != std::string::npos; };
    if (mapping.is_module_code() && (mapping.path == program_ || is("/libnode.") || is("/libuv.")))
      add_symbols(file_of(mapping));
  }
}

const Mapping* Modules::mapping_at(std::uintptr_t address) const {
  const auto found = std::ranges::upper_bound(mappings_, address, {}, &Mapping::end);
  return found != mappings_.end() && found->holds(address) ? &*found : nullptr;
}

loopcore::Extent Modules::symbol(const std::string& name) const {
  const auto found = symbols_.find(name);
  return found != symbols_.end() ? found->second : loopcore::Extent{};
}

/// The program opens also once it has been replaced. A library then does not, which is as well: the new file's symbols
/// would blame the wrong code.
ModuleFile Modules::file_of(const Mapping& code) const {
  const bool is_program = code.path == program_;
  // Seen from outside a chroot, paths begin with its root.
  const std::string root = process_.link("root");
  const std::string path = code.path.substr(code.path.starts_with(root + '/') ? root.size() : 0);
  return {is_program              ? passed_file(process_.open("exe").release())
          : path.starts_with('/') ? process_.open_own(path)
                                  : nullptr,
          wording::valid_utf8(is_program ? path.substr(0, path.rfind(" (deleted)")) : path),
          is_program,
          code.start,
          code.end,
          code.file_offset};
}

void Modules::add_symbols(const ModuleFile& module) {
  const auto outline = ElfOutline::of(number_of(module.file));
  const auto bias = outline ? outline->bias_of(module) : std::nullopt;
  // V8 maps a part of the file a second time, far from the rest.
  const auto is_loaded = [&](const GElf_Phdr& segment) {
    const Mapping* first = mapping_at(*bias + segment.p_vaddr);
    return segment.p_type != PT_LOAD || segment.p_offset != 0 || (first != nullptr && first->inode != 0);
  };
  if (!bias || !std::ranges::all_of(outline->segments, is_loaded)) return;
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(elf_begin(*module.file, ELF_C_READ_MMAP, nullptr), &elf_end);
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf.get(), section)) != nullptr;) {
    GElf_Shdr header{};
    if (gelf_getshdr(section, &header) == nullptr || (header.sh_type != SHT_DYNSYM && header.sh_type != SHT_SYMTAB))
      continue;
    Elf_Data* data = elf_getdata(section, nullptr);
    GElf_Sym entry{};
    for (int index = 0; gelf_getsym(data, index, &entry) != nullptr; ++index) {
      const char* name = elf_strptr(elf.get(), header.sh_link, entry.st_name);
      if (entry.st_shndx != SHN_UNDEF && name != nullptr && is_of_interest(name))
        symbols_.try_emplace(name, loopcore::Extent{*bias + entry.st_value, *bias + entry.st_value + entry.st_size});
    }
    if (symbols_.contains("uv_run")) return;
  }
}

std::vector<ModuleFile> Modules::take_files(std::span<const std::uint64_t> addresses) {
  std::vector<ModuleFile> files;
  for (const std::uint64_t address : addresses) {
    const Mapping* code = mapping_at(address);
    if (code != nullptr && code->is_module_code() && taken_.insert(code->start).second) files.push_back(file_of(*code));
  }
  return files;
}

}  // namespace loopscope
