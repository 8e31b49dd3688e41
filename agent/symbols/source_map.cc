#include "agent/symbols/source_map.h"

#include <absl/strings/escaping.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

namespace loopscope {
namespace {

using nlohmann::json;

/// Reads one base64 variable-length quantity off the front. The result wraps, as do the sums that it goes into.
std::optional<std::uint32_t> take_number(std::string_view& text) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::uint64_t bits = 0;
  for (unsigned shift = 0; !text.empty() && shift < 35; shift += 5) {
    const std::size_t digit = kDigits.find(text.front());
    if (digit == std::string_view::npos) break;
    text.remove_prefix(1);
    bits |= (digit & 31U) << shift;
    if ((digit & 32U) == 0) return static_cast<std::uint32_t>((bits & 1U) != 0 ? -(bits >> 1U) : bits >> 1U);
  }
  return std::nullopt;
}

std::string source_path(const std::filesystem::path& folder, std::string root, const std::string& source) {
  if (!root.empty() && !root.ends_with('/')) root += '/';
  const std::string name = root + source;
  return name.find("://") != std::string::npos ? name : (folder / name).lexically_normal().string();
}

}  // namespace

std::optional<SourceMap> SourceMap::parse(std::string_view untrusted, const std::filesystem::path& folder) {
  std::string decoded;
  if (untrusted.starts_with("data:")) {
    untrusted.remove_prefix(untrusted.find(',') + 1);
    if (!absl::Base64Unescape({untrusted.data(), untrusted.size()}, &decoded)) return std::nullopt;
    untrusted = decoded;
  }
  const auto is_wanted = [](int depth, json::parse_event_t event, const json& parsed) {
    if (depth > 2) return false;
    return event != json::parse_event_t::key || parsed == "mappings" || parsed == "sources" || parsed == "sourceRoot";
  };
  const json document = json::parse(untrusted, is_wanted, false);
  const auto text_of = [](const json& value) { return value.is_string() ? value.get<std::string>() : ""; };
  if (!document.is_object() || !document.contains("sources") || !document.contains("mappings")) return std::nullopt;

  SourceMap map;
  const std::string root = text_of(document.value("sourceRoot", json()));
  for (const json& source : document["sources"]) map.sources_.push_back(source_path(folder, root, text_of(source)));
  if (!map.decode(text_of(document["mappings"]))) return std::nullopt;
  return map;
}

bool SourceMap::decode(std::string_view mappings) {
  // Each segment holds differences from the one before: column, source, its line, its column, and a name.
  std::array<std::uint32_t, 5> sums{};
  for (std::uint32_t line = 0; !mappings.empty();) {
    const auto is_at_separator = [&] { return mappings.empty() || mappings.front() == ',' || mappings.front() == ';'; };
    if (is_at_separator()) {
      if (mappings.front() == ';') ++line, sums[0] = 0;
      mappings.remove_prefix(1);
      continue;
    }
    std::size_t fields = 0;
    for (; !is_at_separator(); ++fields) {
      const auto number = take_number(mappings);
      if (!number || fields == sums.size()) return false;
      sums[fields] += *number;
    }
    mappings_.push_back({line, sums[0], fields >= 4 ? sums[1] : UINT32_MAX, sums[2]});
  }
  std::ranges::stable_sort(mappings_, {},
                           [](const Mapping& mapping) { return std::pair(mapping.line, mapping.column); });
  return true;
}

std::optional<SourceMap::Original> SourceMap::find(std::uint32_t line, std::uint32_t column) const {
  const auto after =
      std::ranges::upper_bound(mappings_, std::pair(line - 1, column - 1), {},
                               [](const Mapping& mapping) { return std::pair(mapping.line, mapping.column); });
  if (after == mappings_.begin()) return std::nullopt;
  const Mapping& mapping = *std::prev(after);
  if (mapping.line != line - 1 || mapping.source >= sources_.size()) return std::nullopt;
  return Original{sources_[mapping.source], mapping.source_line + 1};
}

}  // namespace loopscope
