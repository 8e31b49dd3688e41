#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace loopscope {

/// A version 3 source map. Only its file names and positions are kept, never the sources that it may hold.
class SourceMap {
 public:
  /// `untrusted` is JSON or a base64 data URL. Empty if it is no source map.
  static std::optional<SourceMap> parse(std::string_view untrusted, const std::filesystem::path& folder);

  struct Original {
    std::string file;
    std::uint32_t line;
  };
  /// Lines and columns count from 1.
  [[nodiscard]] std::optional<Original> find(std::uint32_t line, std::uint32_t column) const;

 private:
  struct Mapping {
    std::uint32_t line;
    std::uint32_t column;
    std::uint32_t source;  ///< Past the end of `sources_` for generated code with no original.
    std::uint32_t source_line;
  };

  bool decode(std::string_view mappings);

  std::vector<std::string> sources_;
  std::vector<Mapping> mappings_;
};

}  // namespace loopscope
