#pragma once

#include <filesystem>
#include <string_view>

#include "loopcore/terms/descriptor.h"

namespace loopscope {

/// A file that the user named, or stdout for "-". It is tried at once, so that a bad path is heard of before the work
/// is done, but it is neither made nor emptied until there is something to write. Both methods throw, with a message
/// for the user.
class OutputFile {
 public:
  explicit OutputFile(std::filesystem::path path);

  /// The first call replaces what was there, and later ones add to it.
  void write(std::string_view text);

 private:
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  loopcore::Descriptor file_;  ///< None yet for a file that is not there.
  bool has_begun_ = false;
};

}  // namespace loopscope
