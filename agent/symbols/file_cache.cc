#include "agent/symbols/file_cache.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <utility>

namespace loopscope {
namespace {

using File = FileCache::File;
using Kind = FileCache::Kind;

constexpr Nanos kTimeToAnswer = 2s;
constexpr Nanos kTimeToLoad = 20s;
/// A file that was used this recently stays, or two that do not fit together would be loaded in turn for ever.
constexpr Nanos kInUseFor = 10s;

template <class Work>
auto within(Nanos patience, Work work) {
  auto result = detached(std::move(work));
  if (result.wait_for(patience) != std::future_status::ready) throw HungFile();
  return result.get();
}

/// With its size. Empty unless it is a regular file.
std::pair<std::string, std::size_t> identity_of(const PassedFile& file) {
  struct stat status {};
  if (fstat(number_of(file), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  return {fmt::format("{} {} {} {}.{}", status.st_dev, status.st_ino, status.st_size, status.st_mtim.tv_sec,
                      status.st_mtim.tv_nsec),
          status.st_size};
}

std::string hash_of(const PassedFile& file, std::size_t size) {
  std::string part(1U << 16U, '\0');
  std::size_t hash = 0;
  for (std::size_t offset = 0; offset < size; offset += part.size()) {
    const ssize_t got = pread(*file, part.data(), part.size(), static_cast<off_t>(offset));
    if (got <= 0) break;
    hash = hash * 31 + std::hash<std::string_view>{}({part.data(), static_cast<std::size_t>(got)});
  }
  return std::to_string(hash);
}

decltype(File::loaded) read_map(const PassedFile& file, std::size_t size) {
  std::string text(size, '\0');
  if (pread(*file, text.data(), size, 0) != static_cast<ssize_t>(size)) return {};
  if (auto map = SourceMap::parse(std::move(text))) return std::move(*map);
  return {};
}

}  // namespace

std::shared_ptr<File> FileCache::add(PassedFile untrusted, Kind kind, uid_t user) {
  if (!untrusted) return nullptr;
  auto file = std::make_shared<File>(File{kind, std::move(untrusted)});
  std::tie(file->identity, file->size) = within(kTimeToAnswer, [passed = file->passed] { return identity_of(passed); });
  if (file->identity.empty() || (kind == Kind::kSourceMap && file->size > kLargestMap)) return nullptr;
  if (auto same = find(&File::identity, *file)) return same;

  std::string mark;
  if (kind == Kind::kSourceMap) {
    mark = within(kTimeToLoad, [passed = file->passed, size = file->size] { return hash_of(passed, size); });
  } else {
    auto outline = within(kTimeToLoad, [passed = file->passed] { return ElfOutline::of(*passed); });
    if (!outline) return nullptr;
    file->outline = std::move(*outline);
    mark = file->outline.build_id;
  }
  file->contents = fmt::format("{} {} {}", user, file->size, mark.empty() ? file->identity : mark);
  if (auto copy = find(&File::contents, *file)) return copy;
  files_.push_back(file);
  return file;
}

std::shared_ptr<File> FileCache::find(std::string File::*key, const File& like) {
  files_.remove_if([](const auto& file) { return file.expired(); });
  for (const auto& entry : files_) {
    auto file = entry.lock();
    if (file->kind == like.kind && !file->is_unusable && (*file).*key == like.*key) return file;
  }
  return nullptr;
}

ElfFile* FileCache::code_of(File& file, Instant at) {
  load(file, at);
  const auto* code = std::get_if<std::unique_ptr<ElfFile>>(&file.loaded);
  return code != nullptr ? code->get() : nullptr;
}

const SourceMap* FileCache::map_of(File& file, Instant at) {
  load(file, at);
  return std::get_if<SourceMap>(&file.loaded);
}

void FileCache::load(File& file, Instant at) {
  file.last_used = at;
  if (file.loaded.index() != 0 || file.is_unusable) return;
  const bool is_map = file.kind == Kind::kSourceMap;
  const std::size_t least = is_map ? file.size : file.outline.symbol_bytes;
  const bool with_source_lines = file.kind == Kind::kOwnCode && make_room(least + file.outline.debug_bytes, at);
  if (!with_source_lines && !make_room(least, at)) return;

  file.is_unusable = true;  // Also if this throws.
  file.loaded = within(kTimeToLoad,
                       [=, passed = file.passed, identity = file.identity, size = file.size,
                        outline = file.outline]() -> decltype(File::loaded) {
                         // What has been written over it since would name the wrong code.
                         if (identity_of(passed).first != identity) return {};
                         if (is_map) return read_map(passed, size);
                         return std::make_unique<ElfFile>(passed, outline, with_source_lines);
                       });
  file.is_unusable = file.loaded.index() == 0;
  const auto* map = std::get_if<SourceMap>(&file.loaded);
  file.loaded_bytes = map != nullptr     ? map->bytes()
                      : file.is_unusable ? 0
                                         : least + (with_source_lines ? file.outline.debug_bytes : 0);
}

bool FileCache::make_room(std::size_t bytes, Instant at) {
  std::vector<std::shared_ptr<File>> idle;
  std::size_t in_use = bytes;
  std::size_t all = bytes;
  for (const auto& entry : files_) {
    const auto file = entry.lock();
    if (!file) continue;
    all += file->loaded_bytes;
    if (at - file->last_used < kInUseFor) {
      in_use += file->loaded_bytes;
    } else {
      idle.push_back(file);
    }
  }
  if (in_use > most_bytes_) return false;
  std::ranges::sort(idle, {}, &File::last_used);
  for (auto oldest = idle.begin(); all > most_bytes_; ++oldest) {
    all -= std::exchange((*oldest)->loaded_bytes, 0);
    (*oldest)->loaded = {};
  }
  return true;
}

}  // namespace loopscope
