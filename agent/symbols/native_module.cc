#include "agent/symbols/native_module.h"

#include <absl/strings/escaping.h>
#include <cxxabi.h>
#include <dwarf.h>

#include <algorithm>
#include <filesystem>
#include <memory>

#include "agent/ingest/untrusted.h"

namespace loopscope {
namespace {

constexpr std::size_t kMostKnownAddresses = 8192;
constexpr std::size_t kLongestName = 256;

template <class Pointee>
using Malloced = std::unique_ptr<Pointee, decltype(&std::free)>;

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
  const Malloced<char> readable(
      plain.starts_with("_Z") ? abi::__cxa_demangle(plain.c_str(), nullptr, nullptr, nullptr) : nullptr, &std::free);
  return valid_utf8(without_parameters(readable ? readable.get() : plain.c_str()).substr(0, kLongestName));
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

Dwarf_Word number_of(Dwarf_Die& die, unsigned name) {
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

/// Library code that was compiled into the program.
bool is_library_code(const v1::Frame& frame) {
  const std::string_view file = frame.file();
  if (file.starts_with("/usr/include/") || file.starts_with("/usr/lib/") ||
      file.find("/include/c++/") != std::string_view::npos ||
      file.find("include/loopcore/") != std::string_view::npos) {
    return true;
  }
  // A template's name begins with its return type.
  std::string_view name = frame.function();
  name = name.substr(0, name.find_first_of("<("));
  name.remove_prefix(name.rfind(' ') + 1);
  return std::ranges::any_of(std::array{"std::", "loopcore::", "__gnu_cxx::", "uv_", "_start", "node::", "v8::"},
                             [name](const char* prefix) { return name.starts_with(prefix); });
}

}  // namespace

bool NativeModule::is_foreign(std::string_view path) {
  const std::string file = std::filesystem::path(path).filename();
  return path.starts_with("/lib") || path.starts_with("/usr/lib") || path.starts_with('[') ||
         file == "loopscope.node" ||
         std::ranges::any_of(
             std::array{"libloopscope", "libloopcore", "libuv.", "libnode.", "libc.", "libstdc++.", "libgcc_s."},
             [&](const char* prefix) { return file.starts_with(prefix); });
}

NativeModule::NativeModule(Dwfl_Module* module, std::string path, bool is_program, std::uint64_t base)
    : module_(module),
      path_(std::move(path)),
      is_own_(is_program ? !path_.ends_with("/node") && !path_.ends_with("/nodejs") : !is_foreign(path_)),
      base_(base) {
  const unsigned char* bits = nullptr;
  GElf_Addr where = 0;
  Dwarf_Addr bias = 0;
  const int size = module != nullptr && dwfl_module_getelf(module, &bias) != nullptr
                       ? dwfl_module_build_id(module, &bits, &where)
                       : 0;
  if (size > 0)
    build_id_ = absl::BytesToHexString({reinterpret_cast<const char*>(bits), std::min<std::size_t>(size, 64)});
}

const std::vector<v1::Frame>& NativeModule::frames_at(std::uint64_t address) {
  if (known_.size() >= kMostKnownAddresses) known_.clear();
  const auto [entry, is_new] = known_.try_emplace(address);
  std::vector<v1::Frame>& frames = entry->second;
  if (!is_new) return frames;

  // A system library's debug information is slow to load, and would not show the user's fault.
  if (module_ != nullptr && is_own_) frames = source_frames(address);
  if (frames.empty()) frames.emplace_back();
  if (const std::uint64_t start = function_start(address); start != 0) {
    frames.back().set_function(demangled(dwfl_module_addrname(module_, address)));
    if (!frames.back().has_definition()) frames.back().set_definition(start - base_);
  }
  for (v1::Frame& frame : frames) {
    frame.set_module(path_);
    frame.set_offset(address - base_);
    if (!build_id_.empty()) frame.set_build_id(build_id_);
    frame.set_is_own(is_own_ && !is_library_code(frame));
  }
  return frames;
}

std::vector<v1::Frame> NativeModule::source_frames(std::uint64_t address) {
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
  std::vector<v1::Frame> frames;
  do {
    v1::Frame& frame = frames.emplace_back();
    if (file != nullptr)
      frame.set_file(valid_utf8(
          (std::filesystem::path(compiled_in != nullptr ? compiled_in : "") / file).lexically_normal().string()));
    frame.set_line(static_cast<std::uint32_t>(line));
    if (functions.empty()) break;
    frame.set_function(name_of(functions.back()));
    frame.set_definition(definition_of(functions.back()));
    // An inlined function's record says where its caller called it.
    file = dwarf_filesrc(files, number_of(functions.back(), DW_AT_call_file), nullptr, nullptr);
    line = static_cast<int>(number_of(functions.back(), DW_AT_call_line));
    functions.pop_back();
  } while (!functions.empty());
  return frames;
}

std::uint64_t NativeModule::function_start(std::uint64_t address) const {
  GElf_Off offset = 0;
  GElf_Sym symbol{};
  if (module_ == nullptr ||
      dwfl_module_addrinfo(module_, address, &offset, &symbol, nullptr, nullptr, nullptr) == nullptr)
    return 0;
  // In a stripped file, the nearest symbol may be another function's.
  return offset < symbol.st_size ? address - offset : 0;
}

std::string_view NativeModule::code_at(std::uint64_t address, std::size_t size) const {
  Dwarf_Addr bias = 0;
  Elf_Scn* section = module_ != nullptr ? dwfl_module_address_section(module_, &address, &bias) : nullptr;
  const Elf_Data* data = section != nullptr ? elf_rawdata(section, nullptr) : nullptr;
  if (data == nullptr || data->d_buf == nullptr || address > data->d_size) return {};
  return std::string_view(static_cast<const char*>(data->d_buf), data->d_size).substr(address, size);
}

}  // namespace loopscope
