#include "agent/symbols/source_map.h"

#include <absl/strings/escaping.h>
#include <curl/curl.h>
#include <rapidjson/reader.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

namespace loopscope {
namespace {

constexpr std::uint32_t kBytesPerBookmark = 1024;
constexpr std::size_t kLongestPath = 1024;
constexpr std::size_t kLongestIdentifier = 96;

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

std::string percent_decoded(const std::string& url) {
  int size = 0;
  const std::unique_ptr<char, decltype(&curl_free)> text(curl_easy_unescape(nullptr, url.c_str(), 0, &size),
                                                         &curl_free);
  return text ? std::string(text.get(), static_cast<std::size_t>(size)) : url;
}

}  // namespace

/// Takes what is wanted as the parser passes it. Strings are views of the text, which is parsed in place.
struct SourceMap::Reader : rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Reader> {
  static constexpr std::size_t kDeepest = 64;
  static constexpr std::size_t kMostSections = 65536;

  const char* start = nullptr;
  std::vector<Section> sections{1};    ///< The first is the top level's, which an index map leaves empty.
  std::vector<std::string_view> keys;  ///< The way to the present value, with an empty one for an array.
  bool has_sources = false;

  /// The key of the field of a map that the present value is, or is `inside` of.
  [[nodiscard]] std::string_view field(std::size_t inside) const {
    const bool is_in_section = keys.size() == 4 + inside && keys[0] == "sections" && keys[2] == "map";
    return is_in_section ? keys[3] : keys.size() == 1 + inside && sections.size() == 1 ? keys[0] : "";
  }
  bool enter() {
    keys.emplace_back();
    return keys.size() < kDeepest && sections.size() <= kMostSections;
  }
  bool leave() {
    keys.pop_back();
    return true;
  }

  // NOLINTBEGIN(readability-identifier-naming): RapidJSON's names
  bool StartObject() {
    if (keys.size() == 2 && keys[0] == "sections") sections.emplace_back();
    return enter();
  }
  bool StartArray() {
    has_sources |= field(0) == "sources";
    return enter();
  }
  bool EndObject(unsigned /*size*/) { return leave(); }
  bool EndArray(unsigned /*size*/) { return leave(); }
  bool Key(const char* text, unsigned size, bool /*copy*/) {
    keys.back() = {text, size};
    return true;
  }
  bool Uint(unsigned number) {
    Section& section = sections.back();
    if (field(1) == "ignoreList" || field(1) == "x_google_ignoreList") section.ignored.push_back(number);
    if (keys.size() != 4 || keys[0] != "sections" || keys[2] != "offset") return true;
    if (keys[3] == "line") section.start.first = number;
    if (keys[3] == "column") section.start.second = number;
    return true;
  }
  bool Null() { return String(start, 0, false); }
  bool String(const char* text, unsigned size, bool /*copy*/) {
    const std::string_view value(text, size);
    Section& section = sections.back();
    if (field(0) == "mappings" && size > 0)
      std::tie(section.mappings_at, section.mappings_size) = std::pair(text - start, size);
    if (field(0) == "sourceRoot") section.root = value.substr(0, kLongestPath);
    if (field(1) == "sources") section.sources.add(value.substr(0, kLongestPath));
    if (field(1) == "names") section.names.add(value.substr(0, kLongestIdentifier));
    return true;
  }
  // NOLINTEND(readability-identifier-naming)
};

std::optional<SourceMap> SourceMap::parse(std::string untrusted) {
  if (untrusted.starts_with("data:")) {
    const std::string url = std::exchange(untrusted, {});
    const std::size_t comma = url.find(',');
    if (!std::string_view(url).substr(0, comma).ends_with(";base64")) {
      untrusted = percent_decoded(url.substr(comma + 1));
    } else if (!absl::Base64Unescape(absl::string_view(url).substr(comma + 1), &untrusted)) {
      return std::nullopt;
    }
  }
  std::size_t skipped = untrusted.starts_with("\xEF\xBB\xBF") ? 3 : 0;
  if (std::string_view(untrusted).substr(skipped).starts_with(")]}'"))
    skipped = std::min(untrusted.find_first_of("\r\n"), untrusted.size());
  Reader reader;
  reader.start = untrusted.data();
  rapidjson::InsituStringStream text(untrusted.data() + skipped);
  if (!rapidjson::Reader().Parse<rapidjson::kParseInsituFlag>(text, reader) || !reader.has_sources) return std::nullopt;

  // The mappings move to the front. Where they are most of the text, a copy would double the memory that loading takes.
  SourceMap map;
  map.sections_ = std::move(reader.sections);
  std::size_t kept = 0;
  for (Section& section : map.sections_) {
    std::memmove(&untrusted[kept], &untrusted[section.mappings_at], section.mappings_size);
    section.mappings_at = std::exchange(kept, kept + section.mappings_size);
    if (!section.root.empty() && !section.root.ends_with('/')) section.root += '/';
  }
  untrusted.resize(kept);
  if (kept < untrusted.capacity() / 2) untrusted.shrink_to_fit();
  map.mappings_ = std::move(untrusted);
  const bool is_sound =
      kept > 0 && std::ranges::is_sorted(map.sections_, {}, &Section::start) &&
      std::ranges::all_of(map.sections_, [&](Section& it) { return it.set_bookmarks(map.mappings_of(it)); });
  return is_sound ? std::optional(std::move(map)) : std::nullopt;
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

bool SourceMap::Section::set_bookmarks(std::string_view mappings) {
  Cursor cursor;
  bookmarks.push_back(cursor);
  for (auto before = cursor.position(); cursor.advance(mappings); before = cursor.position()) {
    is_sorted &= before <= cursor.position();
    if (cursor.offset - bookmarks.back().offset >= kBytesPerBookmark) bookmarks.push_back(cursor);
  }
  return cursor.offset == mappings.size();
}

SourceMap::Cursor SourceMap::Section::segment_at(std::pair<std::uint32_t, std::uint32_t> wanted,
                                                 std::string_view mappings) const {
  const auto is_before = [&](const Cursor& mark) {
    return is_sorted ? mark.position() <= wanted : mark.line < wanted.first;
  };
  Cursor cursor = *std::prev(std::partition_point(std::next(bookmarks.begin()), bookmarks.end(), is_before));
  Cursor best;
  do {
    const bool is_nearer = best.fields == 0 || best.position() <= cursor.position();
    if (cursor.line == wanted.first && cursor.position() <= wanted && is_nearer) best = cursor;
  } while (cursor.advance(mappings) && (is_sorted ? cursor.position() <= wanted : cursor.line <= wanted.first));
  return best;
}

std::optional<SourceMap::Original> SourceMap::find(std::uint32_t line, std::uint32_t column,
                                                   const std::filesystem::path& folder) const {
  std::pair wanted(line - 1, column - 1);
  const Section& section = *std::prev(std::ranges::upper_bound(sections_, wanted, {}, &Section::start));
  if (wanted.first == section.start.first) wanted.second -= section.start.second;
  wanted.first -= section.start.first;
  const Cursor best = section.segment_at(wanted, mappings_of(section));

  const std::uint32_t source = best.sums[1];
  if (best.fields < 4 || best.sums[2] >= INT32_MAX || section.sources.at(source).empty()) return std::nullopt;
  const std::string file = percent_decoded(section.root + section.sources.at(source));
  return Original{file.find("://") != std::string::npos ? file : (folder / file).lexically_normal().string(),
                  best.sums[2] + 1, std::ranges::count(section.ignored, source) > 0,
                  best.fields == 5 && best.position() == wanted ? section.names.at(best.sums[4]) : ""};
}

std::string SourceMap::Texts::at(std::uint32_t index) const {
  if (index >= ends.size()) return {};
  const std::uint32_t start = index == 0 ? 0 : ends[index - 1];
  return all.substr(start, ends[index] - start);
}

std::size_t SourceMap::bytes() const {
  std::size_t all = mappings_.capacity() + sections_.capacity() * sizeof(Section);
  for (const Section& it : sections_) {
    all += it.sources.bytes() + it.names.bytes() + it.ignored.capacity() * sizeof(std::uint32_t) +
           it.bookmarks.capacity() * sizeof(Cursor);
  }
  return all;
}

}  // namespace loopscope
