#pragma once

#include <map>
#include <memory>

#include "agent/symbols/file_cache.h"

namespace loopscope {

/// Where one process has its program and libraries, and so what its native stacks say.
class NativeSymbols {
 public:
  static constexpr std::size_t kMostModules = 256;

  NativeSymbols(FileCache& files, uid_t user) : files_(files), user_(user) {}

  void add(const ModuleFile& mapped);
  Stack resolve(const NativeSample& sample);

 private:
  struct Module {
    std::uint64_t start;
    std::string path;
    bool is_program;
    std::uint64_t bias;
    std::shared_ptr<FileCache::File> file{};  ///< Null if the probe could not pass it.
  };

  [[nodiscard]] const Module* module_at(std::uint64_t address) const;

  FileCache& files_;
  uid_t user_;
  std::map<std::uint64_t, Module> modules_;  ///< By the end of their code.
};

}  // namespace loopscope
