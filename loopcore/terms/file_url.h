#pragma once

#include <charconv>
#include <string>
#include <string_view>

namespace loopcore {

/// Of a file URL or a relative one. A probe links no library that could do this.
inline std::string path_in_url(std::string_view url) {
  constexpr std::string_view kScheme = "file://";
  if (url.starts_with(kScheme)) url.remove_prefix(kScheme.size());
  url = url.substr(0, url.find_first_of("?#"));
  std::string path;
  while (!url.empty()) {
    unsigned char byte = 0;
    const bool is_escape =
        url.size() >= 3 && url[0] == '%' && std::from_chars(&url[1], &url[2] + 1, byte, 16).ptr == &url[2] + 1;
    path += is_escape ? static_cast<char>(byte) : url[0];
    url.remove_prefix(is_escape ? 3 : 1);
  }
  return path;
}

/// V8 names an ES module by its URL, and any other script by its path.
inline std::string path_of_script(std::string_view name) {
  return name.starts_with("file://") ? path_in_url(name) : std::string(name);
}

}  // namespace loopcore
