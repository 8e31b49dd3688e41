#pragma once

// Files, through the thread pool.

#include <fcntl.h>
#include <sys/stat.h>

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "loopcore/loop.h"
#include "loopcore/result.h"

namespace loopcore {
class Descriptor;
}

namespace loopcore::fs {

using Path = std::filesystem::path;
using Status = struct ::stat;

/// An open file. It is closed once it is destroyed and its operations have ended. Those may run in any order, so await
/// one before starting the next where that matters.
class File {
 public:
  File(Loop& loop, std::shared_ptr<Descriptor> descriptor) : loop_(&loop), descriptor_(std::move(descriptor)) {}

  /// Up to `most` bytes, and none at the end. With no offset, these use and move the file's position.
  Promise<Result<std::string>> read(std::size_t most, std::optional<off_t> offset = std::nullopt);
  /// Writes all of it.
  Promise<Result<>> write(std::string bytes, std::optional<off_t> offset = std::nullopt);
  Promise<Result<>> sync();

 private:
  Loop* loop_;
  std::shared_ptr<Descriptor> descriptor_;
};

/// `flags` and `mode` are those of open(2).
Promise<Result<File>> open(Loop& loop, Path path, int flags = O_RDONLY, mode_t mode = 0666);

Promise<Result<std::string>> read_file(Loop& loop, Path path);
/// Creates the file, or replaces what it holds.
Promise<Result<>> write_file(Loop& loop, Path path, std::string bytes);
Promise<Result<Status>> stat(Loop& loop, Path path);
/// The names in a folder, sorted.
Promise<Result<std::vector<std::string>>> list(Loop& loop, Path folder);
/// With its parents. It is no error if it exists.
Promise<Result<>> make_folder(Loop& loop, Path path);
Promise<Result<>> rename(Loop& loop, Path from, Path to);
/// A file or an empty folder.
Promise<Result<>> remove(Loop& loop, Path path);

}  // namespace loopcore::fs
