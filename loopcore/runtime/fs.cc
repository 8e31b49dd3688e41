#include "loopcore/fs.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "loopcore/terms/descriptor.h"

namespace loopcore::fs {
namespace {

std::error_code last_error() { return {errno, std::generic_category()}; }

auto despite_signals(auto call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

Result<> result_of(long returned) { return returned < 0 ? last_error() : std::error_code{}; }

Result<std::shared_ptr<Descriptor>> open_now(const Path& path, int flags, mode_t mode) {
  Descriptor descriptor(despite_signals([&] { return ::open(path.c_str(), flags | O_CLOEXEC, mode); }));
  if (!descriptor) return last_error();
  return std::make_shared<Descriptor>(std::move(descriptor));
}

/// Returns how many bytes it added.
ssize_t append_now(int descriptor, std::string& bytes, std::size_t most, std::optional<off_t> offset) {
  const std::size_t had = bytes.size();
  bytes.resize(had + most);
  const ssize_t size = despite_signals(
      [&] { return offset ? pread(descriptor, &bytes[had], most, *offset) : read(descriptor, &bytes[had], most); });
  bytes.resize(had + static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
  return size;
}

Result<> write_now(int descriptor, std::string_view bytes, std::optional<off_t> offset) {
  while (!bytes.empty()) {
    const ssize_t size = despite_signals([&] {
      return offset ? pwrite(descriptor, bytes.data(), bytes.size(), *offset)
                    : write(descriptor, bytes.data(), bytes.size());
    });
    if (size < 0) return last_error();
    bytes.remove_prefix(static_cast<std::size_t>(size));
    if (offset) *offset += size;
  }
  return {};
}

}  // namespace

Promise<Result<std::string>> File::read(std::size_t most, std::optional<off_t> offset) {
  return loop_->run_in_pool([descriptor = descriptor_, most, offset]() -> Result<std::string> {
    std::string bytes;
    if (append_now(descriptor->get(), bytes, most, offset) < 0) return last_error();
    return bytes;
  });
}

Promise<Result<>> File::write(std::string bytes, std::optional<off_t> offset) {
  return loop_->run_in_pool([descriptor = descriptor_, bytes = std::move(bytes), offset] {
    return write_now(descriptor->get(), bytes, offset);
  });
}

Promise<Result<>> File::sync() {
  return loop_->run_in_pool([descriptor = descriptor_] { return result_of(fsync(descriptor->get())); });
}

Promise<Result<File>> open(Loop& loop, Path path, int flags, mode_t mode) {
  return loop.run_in_pool([&loop, path = std::move(path), flags, mode]() -> Result<File> {
    auto descriptor = open_now(path, flags, mode);
    if (!descriptor) return descriptor.error();
    return File(loop, *descriptor);
  });
}

/// Two jobs, as it takes several in Node, so the result comes no sooner than the second poll.
Promise<Result<std::string>> read_file(Loop& loop, Path path) {
  auto opening = loop.run_in_pool([path = std::move(path)] { return open_now(path, O_RDONLY, 0); });
  auto opened = co_await opening;
  if (!opened) co_return opened.error();
  auto reading = loop.run_in_pool([descriptor = std::move(*opened)]() -> Result<std::string> {
    constexpr std::size_t kChunk = 64 * 1024;
    std::string bytes;
    for (;;) {
      const ssize_t size = append_now(descriptor->get(), bytes, kChunk, std::nullopt);
      if (size < 0) return last_error();
      if (size == 0) return bytes;
    }
  });
  co_return co_await reading;
}

Promise<Result<>> write_file(Loop& loop, Path path, std::string bytes) {
  return loop.run_in_pool([path = std::move(path), bytes = std::move(bytes)]() -> Result<> {
    auto opened = open_now(path, O_WRONLY | O_CREAT | O_TRUNC, 0666);
    if (!opened) return opened.error();
    if (const Result<> written = write_now((*opened)->get(), bytes, std::nullopt); !written) return written;
    return result_of(close((*opened)->release()));  // Some file systems report a full disk only here.
  });
}

Promise<Result<Status>> stat(Loop& loop, Path path) {
  return loop.run_in_pool([path = std::move(path)]() -> Result<Status> {
    Status status{};
    if (::stat(path.c_str(), &status) != 0) return last_error();
    return status;
  });
}

Promise<Result<std::vector<std::string>>> list(Loop& loop, Path folder) {
  return loop.run_in_pool([folder = std::move(folder)]() -> Result<std::vector<std::string>> {
    std::vector<std::string> names;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
         entry.increment(error)) {
      names.push_back(entry->path().filename());
    }
    if (error) return error;
    std::ranges::sort(names);
    return names;
  });
}

Promise<Result<>> make_folder(Loop& loop, Path path) {
  return loop.run_in_pool([path = std::move(path)]() -> Result<> {
    std::error_code error;
    std::filesystem::create_directories(path, error);
    return error;
  });
}

Promise<Result<>> rename(Loop& loop, Path from, Path to) {
  return loop.run_in_pool(
      [from = std::move(from), to = std::move(to)] { return result_of(::rename(from.c_str(), to.c_str())); });
}

Promise<Result<>> remove(Loop& loop, Path path) {
  return loop.run_in_pool([path = std::move(path)] { return result_of(::remove(path.c_str())); });
}

}  // namespace loopcore::fs
