#pragma once

#include <map>
#include <optional>

#include "loopcore/heap/heap_objects.h"

namespace loopcore::node {

/// One of V8's scripts, and what its source says around an offset. Of that source, only names leave the process.
class Script {
 public:
  // Indices of words.
  static constexpr std::size_t kSource = 1;
  static constexpr std::size_t kName = 2;

  struct Call {
    std::string receiver;  ///< With its dot, if it is capitalized as Date and Buffer are.
    std::string name;
    bool is_method = false;
  };

  explicit Script(Tagged object) : object_(object), source_(field(object, kSource)) {}

  /// Its own or, for evaluated code, that of its sourceURL comment.
  [[nodiscard]] std::string name() const;
  [[nodiscard]] std::string source_map_url() const;

  /// If the source calls something there, by its name.
  [[nodiscard]] std::optional<Call> call_at(std::int64_t offset) const;
  /// Whether it calls or awaits `next()` there, as middleware does.
  [[nodiscard]] bool calls_next_at(std::int64_t offset) const;
  /// Whether the function that begins there is written within `).then(`. It is safe in a signal handler.
  [[nodiscard]] bool is_in_chain_at(std::int64_t start) const;
  /// Where a function is given this name, if that is just before its parameters.
  [[nodiscard]] std::optional<std::int64_t> name_before(std::int64_t parameters, std::string_view name) const;

 private:
  friend class LineIndex;

  [[nodiscard]] Tagged comment(std::size_t index) const;
  [[nodiscard]] std::u16string before(std::int64_t offset) const;

  Tagged object_;
  String source_;
};

/// Turns offsets into lines. It scans each script once, and keeps a bookmark every so often.
class LineIndex {
 public:
  struct Position {
    std::uint32_t line = 0;  ///< These count from 1.
    std::uint32_t column = 0;
    bool is_minified = false;
  };

  /// Line zero if the source cannot be read.
  Position find(const Script& script, std::int64_t offset);
  /// After a GC has run during find(). It may have moved any source but a large one.
  void forget_movable();

 private:
  struct Bookmark {
    std::uint32_t lines = 0;
    std::uint32_t line_start = 0;

    void pass(std::u16string_view units, std::size_t from, std::size_t count);
  };

  std::map<Tagged, std::vector<Bookmark>> bookmarks_;  ///< By the script's id.
};

}  // namespace loopcore::node
