#pragma once

#include <set>
#include <span>

#include "agent/outside/process.h"

namespace loopscope {

/// The program and libraries of a process, and the rest of its memory as it was mapped at first.
class Modules {
 public:
  explicit Modules(const OutsideProcess& process);

  [[nodiscard]] const std::vector<loopcore::Mapping>& mappings() const { return mappings_; }
  /// Null if nothing is there.
  [[nodiscard]] const loopcore::Mapping* mapping_at(std::uintptr_t address) const;
  /// Of the program, Node's library or libuv. Empty if none has it.
  [[nodiscard]] loopcore::Extent symbol(const std::string& name) const;
  /// The files of the code that these addresses are in, each only the first time.
  std::vector<ModuleFile> take_files(std::span<const std::uint64_t> addresses);

 private:
  [[nodiscard]] ModuleFile file_of(const loopcore::Mapping& code) const;
  void add_symbols(const ModuleFile& module);

  const OutsideProcess& process_;
  std::string program_ = process_.link("exe");
  std::vector<loopcore::Mapping> mappings_ = process_.mappings();
  std::map<std::string, loopcore::Extent> symbols_;
  std::set<std::uintptr_t> taken_;
};

}  // namespace loopscope
