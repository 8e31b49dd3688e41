#pragma once

#include <elfutils/libdwfl.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/detached/passed_file.h"

namespace loopscope {

/// What the headers of a program or library say.
struct ElfOutline {
  static std::optional<ElfOutline> of(int untrusted_file);

  /// What was added to the file's addresses, going by where its code was mapped.
  [[nodiscard]] std::optional<std::uint64_t> bias_of(const ModuleFile& untrusted) const;

  std::vector<GElf_Phdr> segments;
  std::string build_id;
  // What they take in memory.
  std::size_t symbol_bytes = 0;
  std::size_t debug_bytes = 0;
};

/// The symbols and call frame information of a program or library, by its own addresses. Every process that maps the
/// file can use them.
class ElfFile {
 public:
  struct Place {
    std::string function;
    std::string file;
    std::uint32_t line = 0;
    std::optional<std::uint64_t> definition;
  };
  using Rule = std::unique_ptr<Dwarf_Frame, decltype(&std::free)>;

  /// Reads nearly all that it will need, and so may wait for the file's mount.
  ElfFile(PassedFile file, ElfOutline outline, bool with_source_lines);

  /// The functions at an address, with those inlined there first. Never empty.
  const std::vector<Place>& places_at(std::uint64_t address);
  /// How to find the caller's registers. Null if the file does not say.
  [[nodiscard]] Rule rule_at(std::uint64_t address) const;
  /// Where the function that holds an address begins, or 0.
  [[nodiscard]] std::uint64_t function_start(std::uint64_t address) const;
  /// Fewer than `size` bytes if the file does not have them.
  [[nodiscard]] std::string code_at(std::uint64_t address, std::size_t size) const;

 private:
  struct Symbol {
    std::uint64_t start;
    std::uint64_t size;
    const char* name;
  };

  void index_symbols();
  [[nodiscard]] const Symbol* symbol_at(std::uint64_t address) const;
  std::vector<Place> source_places(std::uint64_t address);

  PassedFile file_;
  ElfOutline outline_;
  bool with_source_lines_;
  std::unique_ptr<Dwfl, decltype(&dwfl_end)> session_;
  Dwfl_Module* module_ = nullptr;
  std::vector<Symbol> symbols_;  ///< By their start.
  std::map<std::uint64_t, std::vector<Place>> known_;
};

}  // namespace loopscope
