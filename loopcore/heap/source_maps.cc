#include "loopcore/heap/source_maps.h"

#include <cstdlib>
#include <optional>
#include <utility>

namespace loopcore::node {
namespace {

constexpr std::size_t kMostScripts = 4096;

/// Scripts of ES modules are named by file URLs, and maps by URLs that are mostly relative.
std::string path_of(std::string_view url) {
  if (url.starts_with("file://")) url.remove_prefix(std::string_view("file://").size());
  std::string path;
  for (std::size_t i = 0; i < url.size(); ++i) {
    const bool is_escape =
        url[i] == '%' && i + 2 < url.size() && std::isxdigit(url[i + 1]) != 0 && std::isxdigit(url[i + 2]) != 0;
    path += is_escape ? static_cast<char>(std::strtol(std::string(url.substr(i + 1, 2)).c_str(), nullptr, 16)) : url[i];
    if (is_escape) i += 2;
  }
  return path;
}

std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

std::optional<SourceMaps::Place> place_of(const std::string& script, std::string url) {
  const std::string folder = folder_of(script.starts_with("file:") ? path_of(script) : script);
  segment::SourceMapFile message;
  message.script.assign(script);
  if (url.starts_with("data:")) {
    message.folder.assign(folder);
    return SourceMaps::Place{message, "", std::move(url)};
  }
  std::string path = path_of(url.substr(0, url.find_first_of("?#")));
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
