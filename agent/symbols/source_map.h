#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace loopscope {

/// A version 3 source map, or an index map of them. Only its names and positions are kept, never the sources that
/// it may hold. Positions stay encoded, in a quarter of the room, with a bookmark every so often.
class SourceMap {
 public:
  /// `untrusted` is JSON or a base64 data URL. Empty if it is no source map.
  static std::optional<SourceMap> parse(std::string untrusted);

  struct Original {
    std::string file;
    std::uint32_t line;
    bool is_ignored;   ///< The map says that it is not the program's own.
    std::string name;  ///< Of the identifier that begins exactly there, if the map has it.
  };
  /// Lines and columns count from 1. Sources are relative to `folder`.
  [[nodiscard]] std::optional<Original> find(std::uint32_t line, std::uint32_t column,
                                             const std::filesystem::path& folder) const;
  [[nodiscard]] std::size_t bytes() const;

 private:
  /// A place in the mappings, and the segment that ends there.
  struct Cursor {
    std::uint32_t offset = 0;
    std::uint32_t line = 0;
    /// Each segment holds differences from the one before: column, source, its line, its column, and a name.
    std::array<std::uint32_t, 5> sums{};
    std::uint32_t fields = 0;  ///< Zero at the end, and where the text is wrong.

    bool advance(std::string_view mappings);
    [[nodiscard]] std::pair<std::uint32_t, std::uint32_t> position() const { return {line, sums[0]}; }
  };
  struct Reader;

  /// Many short ones, one after the other.
  struct Texts {
    std::string all;
    std::vector<std::uint32_t> ends;

    void add(std::string_view text) { ends.push_back(static_cast<std::uint32_t>(all.append(text).size())); }
    /// Empty if there is none.
    [[nodiscard]] std::string at(std::uint32_t index) const;
    [[nodiscard]] std::size_t bytes() const { return all.capacity() + ends.capacity() * sizeof ends[0]; }
  };

  /// A plain map has one.
  struct Section {
    std::pair<std::uint32_t, std::uint32_t> start{};  ///< Its line and column in the script, from 0.
    std::string root;
    Texts sources;
    Texts names;
    std::vector<std::uint32_t> ignored;
    std::size_t mappings_at = 0;
    std::size_t mappings_size = 0;
    std::vector<Cursor> bookmarks;
    bool is_sorted = true;  ///< By column, within each line.

    bool set_bookmarks(std::string_view mappings);
    /// It has no fields if there is none.
    [[nodiscard]] Cursor segment_at(std::pair<std::uint32_t, std::uint32_t> wanted, std::string_view mappings) const;
  };

  [[nodiscard]] std::string_view mappings_of(const Section& section) const {
    return std::string_view(mappings_).substr(section.mappings_at, section.mappings_size);
  }

  std::vector<Section> sections_;
  std::string mappings_;  ///< Those of all sections.
};

}  // namespace loopscope
