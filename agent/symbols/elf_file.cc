#include "agent/symbols/elf_file.h"

#include <absl/strings/escaping.h>
#include <cxxabi.h>
#include <dwarf.h>
#include <elfutils/libdwelf.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <memory>

#include "wording/wording.h"

namespace loopscope {
namespace {

constexpr std::size_t kMostKnownAddresses = 2048;
constexpr std::size_t kLongestName = 256;

/// The file and line tell overloads apart, and parameters would make most names too long to read.
std::string_view without_parameters(std::string_view name) {
  int depth = 0;
  for (std::size_t at = name.rfind(')') + 1; at-- > 1;) {
    depth += name[at] == ')' ? 1 : name[at] == '(' ? -1 : 0;
    if (depth == 0) return name.substr(0, at);
  }
  return name;
}

std::string demangled(const char* name) {
  if (name == nullptr) return "";
  const std::string plain(name, std::min(std::strcspn(name, "@"), std::size_t{4096}));
  const std::unique_ptr<char, decltype(&std::free)> readable(
      plain.starts_with("_Z") ? abi::__cxa_demangle(plain.c_str(), nullptr, nullptr, nullptr) : nullptr, &std::free);
  return wording::valid_utf8(without_parameters(readable ? readable.get() : plain.c_str()).substr(0, kLongestName));
}

/// Overloads have one name here, and so have inlined lambdas. A lambda has no line, but a record of its own.
std::uint64_t definition_of(Dwarf_Die& function) {
  if (int line = 0; dwarf_decl_line(&function, &line) == 0) return static_cast<std::uint64_t>(line);
  Dwarf_Attribute attribute{};
  Dwarf_Die origin = function;
  dwarf_formref_die(dwarf_attr(&function, DW_AT_abstract_origin, &attribute), &origin);
  return dwarf_dieoffset(&origin);
}

std::string name_of(Dwarf_Die& function) {
  Dwarf_Attribute attribute{};
  const char* linkage_name = dwarf_formstring(dwarf_attr_integrate(&function, DW_AT_linkage_name, &attribute));
  return demangled(linkage_name != nullptr ? linkage_name : dwarf_diename(&function));
}

Dwarf_Word attribute_of(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute{};
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(&die, name, &attribute), &number);
  return number;
}

/// Clang leaves out the index that dwfl_module_addrdie needs.
Dwarf_Die* unit_at(Dwfl_Module* module, std::uint64_t address, Dwarf_Addr& bias) {
  Dwarf_Die* unit = dwfl_module_addrdie(module, address, &bias);
  if (unit != nullptr && dwarf_haspc(unit, address - bias) == 1) return unit;
  for (unit = nullptr; (unit = dwfl_module_nextcu(module, unit, &bias)) != nullptr;) {
    if (dwarf_haspc(unit, address - bias) == 1) break;
  }
  return unit;
}

/// Collects the functions that hold an address, outermost first. A lambda's lies inside a function that does not hold
/// it, which dwarf_getscopes would not enter.
// NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it
bool find_functions(Dwarf_Die parent, Dwarf_Addr address, std::vector<Dwarf_Die>& found, int depth = 0) {
  Dwarf_Die child{};
  for (bool more = depth < 100 && dwarf_child(&parent, &child) == 0; more;
       more = dwarf_siblingof(&child, &child) == 0) {
    const int tag = dwarf_tag(&child);
    if ((tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) && dwarf_haspc(&child, address) == 1) {
      found.push_back(child);
      find_functions(child, address, found, depth + 1);
      return true;
    }
    const bool may_hold_functions =
        tag == DW_TAG_lexical_block || tag == DW_TAG_namespace ||
        (found.empty() && (tag == DW_TAG_subprogram || tag == DW_TAG_class_type || tag == DW_TAG_structure_type));
    if (may_hold_functions && find_functions(child, address, found, depth + 1)) return true;
  }
  return false;
}

/// Left to itself libdw would map the file, and die of SIGBUS if that were overwritten or cut short. This reads it.
Elf* open_elf(int file) {
  static const unsigned version = elf_version(EV_CURRENT);
  return version != EV_NONE ? elf_begin(file, ELF_C_READ, nullptr) : nullptr;
}

int open_module(Dwfl_Module* /*module*/, void** file, const char* /*name*/, Dwarf_Addr /*base*/, char** /*path*/,
                Elf** elf) {
  *elf = open_elf(*static_cast<const int*>(*file));
  return -1;
}

int find_no_debug_file(Dwfl_Module*, void**, const char*, Dwarf_Addr, const char*, const char*, GElf_Word, char**) {
  return -1;
}

// Separate debug files come from this machine alone. libdw's standard search would also ask debuginfod servers.
const Dwfl_Callbacks kWithDebugFile{.find_elf = &open_module, .find_debuginfo = &dwfl_build_id_find_debuginfo};
const Dwfl_Callbacks kAlone{.find_elf = &open_module, .find_debuginfo = &find_no_debug_file};

}  // namespace

std::optional<ElfOutline> ElfOutline::of(int untrusted_file) {
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(open_elf(untrusted_file), &elf_end);
  ElfOutline outline;
  GElf_Phdr segment{};
  for (int i = 0; i < 64 && gelf_getphdr(elf.get(), i, &segment) != nullptr; ++i) {
    if (segment.p_type == PT_LOAD) outline.segments.push_back(segment);
  }
  if (outline.segments.empty()) return std::nullopt;

  std::size_t names = 0;
  elf_getshdrstrndx(elf.get(), &names);
  GElf_Shdr header{};
  for (Elf_Scn* section = nullptr; gelf_getshdr(section = elf_nextscn(elf.get(), section), &header) != nullptr;) {
    const char* given = elf_strptr(elf.get(), names, header.sh_name);
    const std::string_view name = given != nullptr ? given : "";
    const bool is_compressed = (header.sh_flags & SHF_COMPRESSED) != 0 || name.starts_with(".z");
    const std::size_t bytes = std::min<std::size_t>(header.sh_size, UINT32_MAX) * (is_compressed ? 6 : 1);
    if (name.find("debug_") != std::string_view::npos) outline.debug_bytes += bytes + bytes / 2;
    if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM) outline.symbol_bytes += 2 * bytes;
    if (header.sh_type == SHT_STRTAB || name.starts_with(".eh_frame")) outline.symbol_bytes += bytes;
  }
  const void* bits = nullptr;
  const ssize_t size = std::clamp<ssize_t>(dwelf_elf_gnu_build_id(elf.get(), &bits), 0, 64);
  outline.build_id = absl::BytesToHexString({static_cast<const char*>(bits), static_cast<std::size_t>(size)});
  return outline;
}

std::optional<std::uint64_t> ElfOutline::bias_of(const ModuleFile& untrusted) const {
  for (const GElf_Phdr& segment : segments) {
    const bool is_mapped = segment.p_offset < untrusted.file_offset + (untrusted.end - untrusted.start) &&
                           untrusted.file_offset < segment.p_offset + segment.p_filesz;
    if ((segment.p_flags & PF_X) != 0 && is_mapped) {
      return untrusted.start - untrusted.file_offset + segment.p_offset - segment.p_vaddr;
    }
  }
  return std::nullopt;
}

ElfFile::ElfFile(PassedFile file, ElfOutline outline, bool with_source_lines)
    : file_(std::move(file)),
      outline_(std::move(outline)),
      with_source_lines_(with_source_lines),
      session_(dwfl_begin(with_source_lines ? &kWithDebugFile : &kAlone), &dwfl_end) {
  const GElf_Phdr& first = outline_.segments.front();
  const GElf_Phdr& last = outline_.segments.back();
  module_ = dwfl_report_module(session_.get(), "", first.p_vaddr & -first.p_align, last.p_vaddr + last.p_memsz);
  dwfl_report_end(session_.get(), nullptr, nullptr);
  if (module_ == nullptr) throw std::bad_alloc();
  void** user = nullptr;
  int number = *file_;
  dwfl_module_info(module_, &user, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
  *user = &number;
  Dwarf_Addr bias = 0;
  dwfl_module_getelf(module_, &bias);
  *user = nullptr;
  dwfl_module_eh_cfi(module_, &bias);
  if (with_source_lines) dwfl_module_getdwarf(module_, &bias);
  index_symbols();
}

/// libdw would search the whole table for each address, which in Node takes milliseconds.
void ElfFile::index_symbols() {
  // Backwards, so that of a function's several names, a global one comes first.
  for (int index = dwfl_module_getsymtab(module_); index-- > 1;) {
    GElf_Sym symbol{};
    GElf_Addr start = 0;
    const char* name = dwfl_module_getsym_info(module_, index, &symbol, &start, nullptr, nullptr, nullptr);
    const bool is_code = GELF_ST_TYPE(symbol.st_info) == STT_FUNC || GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC;
    if (name != nullptr && is_code && symbol.st_size > 0) symbols_.push_back({start, symbol.st_size, name});
  }
  std::ranges::stable_sort(symbols_, {},
                           [](const Symbol& symbol) { return std::pair(symbol.start, std::strspn(symbol.name, "_")); });
  const auto aliases = std::ranges::unique(symbols_, {}, &Symbol::start);
  symbols_.erase(aliases.begin(), aliases.end());
  symbols_.shrink_to_fit();
}

const ElfFile::Symbol* ElfFile::symbol_at(std::uint64_t address) const {
  const auto after = std::ranges::upper_bound(symbols_, address, {}, &Symbol::start);
  // In a stripped file, the nearest symbol may be another function's.
  return after != symbols_.begin() && address - after[-1].start < after[-1].size ? &after[-1] : nullptr;
}

const std::vector<ElfFile::Place>& ElfFile::places_at(std::uint64_t address) {
  if (known_.size() >= kMostKnownAddresses) known_.clear();
  std::vector<Place>& places = known_[address];
  if (!places.empty()) return places;
  if (with_source_lines_) places = source_places(address);
  if (places.empty()) places.emplace_back();
  if (const Symbol* symbol = symbol_at(address)) {
    places.back().function = demangled(symbol->name);
    if (!places.back().definition) places.back().definition = symbol->start;
  }
  return places;
}

ElfFile::Rule ElfFile::rule_at(std::uint64_t address) const {
  Dwarf_Addr bias = 0;
  Dwarf_Frame* rule = nullptr;
  Dwarf_CFI* table = dwfl_module_eh_cfi(module_, &bias);
  if (dwarf_cfi_addrframe(table, address - bias, &rule) != 0 && with_source_lines_) {
    table = dwfl_module_dwarf_cfi(module_, &bias);
    dwarf_cfi_addrframe(table, address - bias, &rule);
  }
  return {rule, &std::free};
}

std::vector<ElfFile::Place> ElfFile::source_places(std::uint64_t address) {
  Dwarf_Addr bias = 0;
  Dwarf_Die* unit = unit_at(module_, address, bias);
  Dwarf_Line* row = unit != nullptr ? dwarf_getsrc_die(unit, address - bias) : nullptr;
  if (row == nullptr) return {};
  std::vector<Dwarf_Die> functions;
  find_functions(*unit, address - bias, functions);
  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(unit, &files, nullptr);
  Dwarf_Attribute attribute{};
  const char* compiled_in = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));

  const char* file = dwarf_linesrc(row, nullptr, nullptr);
  int line = 0;
  dwarf_lineno(row, &line);
  std::vector<Place> places;
  do {
    Place& place = places.emplace_back();
    if (file != nullptr) {
      place.file = wording::valid_utf8(
          (std::filesystem::path(compiled_in != nullptr ? compiled_in : "") / file).lexically_normal().string());
    }
    place.line = static_cast<std::uint32_t>(line);
    if (functions.empty()) break;
    place.function = name_of(functions.back());
    place.definition = definition_of(functions.back());
    // An inlined function's record says where its caller called it.
    file = dwarf_filesrc(files, attribute_of(functions.back(), DW_AT_call_file), nullptr, nullptr);
    line = static_cast<int>(attribute_of(functions.back(), DW_AT_call_line));
    functions.pop_back();
  } while (!functions.empty());
  return places;
}

std::uint64_t ElfFile::function_start(std::uint64_t address) const {
  const Symbol* symbol = symbol_at(address);
  return symbol != nullptr ? symbol->start : 0;
}

std::string ElfFile::code_at(std::uint64_t address, std::size_t size) const {
  for (const GElf_Phdr& segment : outline_.segments) {
    if (address - segment.p_vaddr >= segment.p_filesz) continue;
    std::string code(size, '\0');
    const auto offset = static_cast<off_t>(address - segment.p_vaddr + segment.p_offset);
    code.resize(static_cast<std::size_t>(std::max<ssize_t>(pread(*file_, code.data(), size, offset), 0)));
    return code;
  }
  return {};
}

}  // namespace loopscope
