#include "loopcore/heap/source_maps.h"

#include <optional>
#include <utility>

#include "loopcore/terms/file_url.h"

namespace loopcore::node {
namespace {

constexpr std::size_t kMostScripts = 4096;

std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

std::optional<SourceMaps::Place> place_of(const std::string& script, std::string url) {
  const std::string folder = folder_of(path_of_script(script));
  segment::SourceMapFile message;
  message.script.assign(script);
  if (url.starts_with("data:")) {
    message.folder.assign(folder);
    return SourceMaps::Place{message, "", std::move(url)};
  }
  std::string path = path_in_url(url);
  if (!path.starts_with('/')) path.insert(0, folder);
  message.folder.assign(folder_of(path));
  // The URL comes from a comment, and must not lead to any other kind of file.
  if (!path.starts_with('/') || !path.ends_with(".map")) return std::nullopt;
  return SourceMaps::Place{message, std::move(path)};
}

}  // namespace

bool SourceMaps::knows(const segment::ScriptName& script) {
  const std::lock_guard lock(mutex_);
  // Scripts that have no name cannot be told apart.
  return script.view().empty() || script.view().starts_with("node:") || by_script_.size() >= kMostScripts ||
         by_script_.contains(script.view());
}

void SourceMaps::note(const segment::ScriptName& script, std::string url) {
  const std::lock_guard lock(mutex_);
  has_new_ |= !url.empty();
  by_script_.try_emplace(std::string(script.view()), std::move(url));
}

std::vector<SourceMaps::Place> SourceMaps::take_new() {
  const std::lock_guard lock(mutex_);
  std::vector<Place> places;
  if (!std::exchange(has_new_, false)) return places;
  for (auto& [script, url] : by_script_) {
    if (auto place = url.empty() ? std::nullopt : place_of(script, std::exchange(url, {})))
      places.push_back(std::move(*place));
  }
  return places;
}

bool SourceMaps::use_connection(std::uint64_t connection) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(connection_, connection) == connection) return false;
  by_script_.clear();
  return true;
}

}  // namespace loopcore::node
