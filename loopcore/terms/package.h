#pragma once

#include <string_view>

namespace loopcore {

/// The npm package that a file belongs to, with its scope. Empty if it is in none.
constexpr std::string_view package_of(std::string_view path) {
  constexpr std::string_view kFolder = "node_modules/";
  const std::size_t folder = path.rfind(kFolder);
  if (folder == std::string_view::npos) return {};
  path.remove_prefix(folder + kFolder.size());
  return path.substr(0, path.find('/', path.starts_with('@') ? path.find('/') + 1 : 0));
}

}  // namespace loopcore
