#include "agent/symbols/source_map.h"

#include <absl/strings/escaping.h>
#include <rapidjson/reader.h>

#include <algorithm>

namespace loopscope {
namespace {

constexpr std::uint32_t kBytesPerBookmark = 1024;
constexpr std::size_t kLongestPath = 1024;

constexpr auto kDigitValues = [] {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::array<std::uint8_t, 256> values{};
  for (std::size_t character = 0; character < values.size(); ++character) {
    values[character] = static_cast<std::uint8_t>(kDigits.find(static_cast<char>(character)));
  }
  return values;
}();

/// Reads one base64 variable-length quantity off the front. The result wraps, as do the sums that it goes into.
std::optional<std::uint32_t> take_number(std::string_view& text) {
  std::uint64_t bits = 0;
  for (unsigned shift = 0; !text.empty() && shift < 35; shift += 5) {
    const std::uint64_t digit = kDigitValues[static_cast<unsigned char>(text.front())];
    if (digit >= 64) break;
    text.remove_prefix(1);
    bits |= (digit & 31U) << shift;
    if ((digit & 32U) == 0) return static_cast<std::uint32_t>((bits & 1U) != 0 ? -(bits >> 1U) : bits >> 1U);
  }
  return std::nullopt;
}

}  // namespace

/// Takes what is wanted as the parser passes it. Strings are views of the text, which is parsed in place.
struct SourceMap::Reader : rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Reader> {
  static constexpr int kDeepest = 64;

  SourceMap map;
  std::optional<std::string_view> mappings;
  bool has_sources = false;
  std::string_view key;
  int depth = 0;

  // NOLINTBEGIN(readability-identifier-naming): RapidJSON's names
  bool StartObject() { return ++depth < kDeepest; }
  bool StartArray() {
    has_sources |= depth == 1 && key == "sources";
    return ++depth < kDeepest;
  }
  bool EndObject(unsigned /*size*/) { return depth-- > 0; }
  bool EndArray(unsigned /*size*/) { return depth-- > 0; }
  bool Key(const char* text, unsigned size, bool /*copy*/) {
    if (depth == 1) key = {text, size};
    return true;
  }
  bool Null() { return String("", 0, false); }
  bool String(const char* text, unsigned size, bool /*copy*/) {
    const std::string_view value(text, size);
    if (depth == 1 && key == "mappings" && size > 0) mappings = value;
    if (depth == 1 && key == "sourceRoot") map.root_ = value.substr(0, kLongestPath);
    if (depth == 2 && key == "sources") {
      map.sources_ += value.substr(0, kLongestPath);
      map.source_ends_.push_back(static_cast<std::uint32_t>(map.sources_.size()));
    }
    return true;
  }
  // NOLINTEND(readability-identifier-naming)
};

std::optional<SourceMap> SourceMap::parse(std::string untrusted) {
  if (untrusted.starts_with("data:")) {
    const std::string url = std::exchange(untrusted, {});
    if (!absl::Base64Unescape(absl::string_view(url).substr(url.find(',') + 1), &untrusted)) return std::nullopt;
  }
  Reader reader;
  rapidjson::InsituStringStream text(untrusted.data() + (untrusted.starts_with("\xEF\xBB\xBF") ? 3 : 0));
  if (!rapidjson::Reader().Parse<rapidjson::kParseInsituFlag>(text, reader) || !reader.has_sources ||
      !reader.mappings) {
    return std::nullopt;
  }
  SourceMap& map = reader.map;
  if (!map.root_.empty() && !map.root_.ends_with('/')) map.root_ += '/';
  // Where they are most of the text, a copy would double the memory that loading takes.
  untrusted.erase(0, static_cast<std::size_t>(reader.mappings->data() - untrusted.data()))
      .resize(reader.mappings->size());
  if (untrusted.size() < untrusted.capacity() / 2) untrusted.shrink_to_fit();
  map.mappings_ = std::move(untrusted);
  return map.set_bookmarks() ? std::optional(std::move(map)) : std::nullopt;
}

bool SourceMap::Cursor::advance(std::string_view mappings) {
  std::string_view rest = mappings.substr(offset);
  const auto is_at_separator = [&rest] { return rest.empty() || rest.front() == ',' || rest.front() == ';'; };
  for (; !rest.empty() && is_at_separator(); rest.remove_prefix(1)) {
    if (rest.front() == ';') ++line, sums[0] = 0;
  }
  for (fields = 0; !is_at_separator(); ++fields) {
    const auto number = take_number(rest);
    if (!number || fields == sums.size()) return fields = 0, false;
    sums[fields] += *number;
  }
  offset = static_cast<std::uint32_t>(mappings.size() - rest.size());
  return fields > 0;
}

bool SourceMap::set_bookmarks() {
  Cursor cursor;
  bookmarks_.push_back(cursor);
  for (auto before = cursor.position(); cursor.advance(mappings_); before = cursor.position()) {
    is_sorted_ &= before <= cursor.position();
    if (cursor.offset - bookmarks_.back().offset >= kBytesPerBookmark) bookmarks_.push_back(cursor);
  }
  return cursor.offset == mappings_.size();
}

std::optional<SourceMap::Original> SourceMap::find(std::uint32_t line, std::uint32_t column,
                                                   const std::filesystem::path& folder) const {
  const std::pair wanted(line - 1, column - 1);
  const auto is_before = [&](const Cursor& mark) {
    return is_sorted_ ? mark.position() <= wanted : mark.line < wanted.first;
  };
  Cursor cursor = *std::prev(std::partition_point(std::next(bookmarks_.begin()), bookmarks_.end(), is_before));
  Cursor best;
  do {
    const bool is_nearer = best.fields == 0 || best.position() <= cursor.position();
    if (cursor.line == wanted.first && cursor.position() <= wanted && is_nearer) best = cursor;
  } while (cursor.advance(mappings_) && (is_sorted_ ? cursor.position() <= wanted : cursor.line <= wanted.first));

  const std::uint32_t source = best.sums[1];
  if (best.fields < 4 || source >= source_ends_.size()) return std::nullopt;
  const std::uint32_t start = source == 0 ? 0 : source_ends_[source - 1];
  const std::string name = root_ + sources_.substr(start, source_ends_[source] - start);
  return Original{name.find("://") != std::string::npos ? name : (folder / name).lexically_normal().string(),
                  best.sums[2] + 1};
}

std::size_t SourceMap::bytes() const {
  return sources_.capacity() + source_ends_.capacity() * sizeof(std::uint32_t) + mappings_.capacity() +
         bookmarks_.capacity() * sizeof(Cursor);
}

}  // namespace loopscope
