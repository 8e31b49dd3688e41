#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <random>

#include "agent/cli/commands.h"
#include "agent/launch/launch.h"
#include "loopcore/segment/loading.h"

namespace loopscope {
namespace {

namespace fs = std::filesystem;

/// The program that loads the probe may be any user's, whatever this one's umask.
constexpr auto kReadableFile = static_cast<fs::perms>(0644);
constexpr auto kReadableFolder = static_cast<fs::perms>(0755);

void make_folder(const fs::path& folder) {
  if (fs::exists(folder)) return;
  make_folder(folder.parent_path());  // NOLINT(misc-no-recursion)
  if (fs::create_directory(folder)) fs::permissions(folder, kReadableFolder);
}

/// Writing over a library would crash the programs that have it loaded, and a half-written one those that load it.
void replace(const fs::path& from, const fs::path& to) {
  make_folder(to.parent_path());
  const fs::path partial = to.parent_path() / fmt::format(".{}.{:x}", to.filename().string(), std::random_device{}());
  try {
    fs::copy_file(from, partial);
    fs::permissions(partial, kReadableFile);
    fs::rename(partial, to);
  } catch (const fs::filesystem_error&) {
    unlink(partial.c_str());
    throw;
  }
}

}  // namespace

int install_probe_command(const fs::path& folder) try {
  const fs::path source = probe_folder();
  const fs::path target = fs::absolute(folder).lexically_normal();
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(source)) {
    if (entry.is_regular_file() && !entry.is_symlink()) files.push_back(entry.path().lexically_relative(source));
  }
  // The file that Node is told to load comes last, when all that it needs is there.
  std::ranges::stable_partition(files, [](const fs::path& file) { return file != loopcore::loading::kNodeProbe; });
  for (const fs::path& file : files) replace(source / file, target / file);
  print(fmt::format("NODE_OPTIONS={}\nLD_PRELOAD={}\n", option_to_require(target / loopcore::loading::kNodeProbe),
                    (target / kPreloadFolder / loopcore::loading::kPreloadLibrary).string()));
  return 0;
} catch (const fs::filesystem_error& error) {
  throw std::runtime_error(fmt::format("cannot copy the probe to {}: {}", folder.string(), error.code().message()));
}

}  // namespace loopscope
