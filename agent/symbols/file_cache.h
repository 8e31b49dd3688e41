#pragma once

#include <sys/types.h>

#include <list>
#include <memory>
#include <stdexcept>
#include <string>
#include <variant>

#include "agent/core/time.h"
#include "agent/symbols/elf_file.h"
#include "agent/symbols/source_map.h"

namespace loopscope {

/// A file's mount does not answer.
struct HungFile : std::runtime_error {
  HungFile() : std::runtime_error("a file does not answer") {}
};

/// The libraries and source maps of all watched processes. Each is loaded once, however many have it or a copy of it,
/// and all together stay under one limit.
class FileCache {
 public:
  static constexpr std::size_t kMostBytes = 256U << 20U;
  static constexpr std::size_t kLargestMap = 64U << 20U;

  /// The debug information of a system's library is slow to load, and would not show the user's fault.
  enum class Kind { kSourceMap, kOwnCode, kForeignCode };

  /// Kept for as long as a process has it. What is loaded of it comes and goes.
  struct File {
    Kind kind;
    PassedFile passed;
    std::string identity;  ///< Of the file on its disk, as it was when it was passed.
    std::string contents;  ///< The same for copies.
    std::size_t size = 0;
    ElfOutline outline{};

    std::variant<std::monostate, std::unique_ptr<ElfFile>, SourceMap> loaded{};
    std::size_t loaded_bytes = 0;
    Instant last_used{};
    bool is_unusable = false;
  };

  explicit FileCache(std::size_t most_bytes = kMostBytes) : most_bytes_(most_bytes) {}

  /// Null if it is no such file. Copies are shared within one user alone, because a build id can be forged.
  /// Throws HungFile.
  std::shared_ptr<File> add(PassedFile untrusted, Kind kind, uid_t user);

  /// Null if it cannot be loaded, or if files that are in use leave no room. The result stays good while it is in use.
  ElfFile* code_of(File& file, Instant at);
  const SourceMap* map_of(File& file, Instant at);

 private:
  std::shared_ptr<File> find(std::string File::*key, const File& like);
  void load(File& file, Instant at);
  bool make_room(std::size_t bytes, Instant at);

  std::size_t most_bytes_;
  std::list<std::weak_ptr<File>> files_;
};

}  // namespace loopscope
