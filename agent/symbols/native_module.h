#pragma once

#include <elfutils/libdwfl.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "loopscope/v1/incident.pb.h"

namespace loopscope {

/// A program or library in a watched process, and the names of its addresses.
class NativeModule {
 public:
  /// `module` is null if the probe could not pass the file. `base` is what was added to the file's own addresses.
  NativeModule(Dwfl_Module* module, std::string path, bool is_program, std::uint64_t base);

  /// The functions at an address, with those inlined there first.
  const std::vector<v1::Frame>& frames_at(std::uint64_t address);

  /// Where the function that holds an address begins, or 0.
  [[nodiscard]] std::uint64_t function_start(std::uint64_t address) const;
  /// Fewer than `size` bytes if the file does not have them.
  [[nodiscard]] std::string_view code_at(std::uint64_t address, std::size_t size) const;

  /// Installed by the system, or a part of loopscope.
  static bool is_foreign(std::string_view path);

 private:
  std::vector<v1::Frame> source_frames(std::uint64_t address);

  Dwfl_Module* module_;
  std::string path_;
  bool is_own_;
  std::uint64_t base_;
  std::string build_id_;
  std::map<std::uint64_t, std::vector<v1::Frame>> known_;
};

}  // namespace loopscope
