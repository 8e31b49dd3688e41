#pragma once

#include <map>
#include <string>

#include "agent/symbols/file_cache.h"

namespace loopscope {

/// One process's JavaScript stacks, through the source maps that it has sent.
class ScriptSymbols {
 public:
  static constexpr std::size_t kMostMaps = 1024;

  ScriptSymbols(FileCache& files, uid_t user) : files_(files), user_(user) {}

  void add(const SourceMapFile& map);
  Stack resolve(const ScriptSample& sample);

 private:
  struct Map {
    std::shared_ptr<FileCache::File> file;
    std::filesystem::path folder;
  };

  FileCache& files_;
  uid_t user_;
  std::map<std::string, Map, std::less<>> maps_;  ///< By their scripts.
};

}  // namespace loopscope
