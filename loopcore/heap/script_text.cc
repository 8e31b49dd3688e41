#include "loopcore/heap/script_text.h"

#include <algorithm>
#include <array>

#include "loopcore/segment/samples.h"

namespace loopcore::node {
namespace {

// Indices of a script's words.
constexpr std::size_t kLineOffset = 3;
constexpr std::size_t kColumnOffset = 4;
constexpr std::size_t kId = 8;
constexpr std::size_t kEarliestFlags = 12;

constexpr std::size_t kLongestName = 128;
constexpr std::size_t kStride = 2048;  ///< Between two bookmarks.
constexpr std::size_t kLargeObject = 256 * 1024;

bool is_in_name(char16_t unit) { return unit >= 0x80 || std::isalnum(unit) != 0 || unit == '_' || unit == '$'; }
bool is_line_end(char16_t unit) { return unit == '\n' || unit == '\r' || unit == u'\u2028' || unit == u'\u2029'; }

std::u16string_view last_name_of(std::u16string_view text) {
  return {std::find_if_not(text.rbegin(), text.rend(), is_in_name).base(), text.end()};
}

}  // namespace

/// V8 keeps what the two comments say just after the script's flags, which have moved by one word.
Tagged Script::comment(std::size_t index) const {
  return field(object_, kEarliestFlags + (is_integer(field(object_, kEarliestFlags)) ? 1 : 2) + index);
}

std::string Script::name() const {
  const String own(field(object_, kName));
  return (own.length() > 0 ? own : String(comment(0))).text(1024);
}

std::string Script::source_map_url() const { return String(comment(1)).text(64U << 20U); }

std::u16string Script::before(std::int64_t offset) const {
  const auto end = static_cast<std::size_t>(offset);
  const std::size_t count = std::min(end, kLongestName);
  return source_.units(end - count, count);
}

std::optional<Script::Call> Script::call_at(std::int64_t offset) const {
  const std::u16string rest = source_.units(static_cast<std::size_t>(offset), kLongestName);
  const std::u16string_view name(rest.begin(), std::ranges::find_if_not(rest, is_in_name));
  if (name.empty() || rest[name.size()] != '(') return std::nullopt;
  std::u16string leading = before(offset);
  if (!leading.ends_with(u'.') || leading.ends_with(u"...")) {
    constexpr std::array kKeywords{u"for",   u"while", u"if",    u"switch",   u"return",
                                   u"throw", u"await", u"yield", u"function", u"async"};
    return std::ranges::count(kKeywords, name) == 0 ? std::optional(Call{"", utf8(name)}) : std::nullopt;
  }
  leading.pop_back();
  const std::u16string_view receiver = last_name_of(leading);
  // A name in capitals alone is a constant of the program's, or one that a minifier made up.
  const bool is_class = receiver == u"JSON" || (receiver.size() > 2 && receiver[0] >= 'A' && receiver[0] <= 'Z' &&
                                                receiver[1] >= 'a' && receiver[1] <= 'z');
  return Call{is_class ? utf8(receiver) + '.' : "", utf8(name), true};
}

bool Script::calls_next_at(std::int64_t offset) const {
  const std::u16string rest = source_.units(static_cast<std::size_t>(offset), kLongestName);
  return rest.starts_with(u"next(") ? !before(offset).ends_with(u'.')
                                    : rest.starts_with(u"await next(") || rest.starts_with(u"return await next(");
}

bool Script::is_in_chain_at(std::int64_t start) const {
  std::array<char16_t, kLongestName> units{};
  const auto end = static_cast<std::size_t>(std::max<std::int64_t>(start, 0));
  const std::size_t count = std::min(end, units.size());
  std::u16string_view rest(units.data(), source_.copy(std::span(units).first(count), end - count));
  const auto drop = [&rest](auto is_dropped) {
    while (!rest.empty() && is_dropped(rest.back())) rest.remove_suffix(1);
  };
  drop([](char16_t unit) { return unit <= ' ' || is_in_name(unit); });
  constexpr std::u16string_view kThen = u".then(";
  if (!rest.ends_with(kThen)) return false;
  rest.remove_suffix(kThen.size());
  drop([](char16_t unit) { return unit <= ' '; });
  return rest.ends_with(')');
}

std::optional<std::int64_t> Script::name_before(std::int64_t parameters, std::string_view name) const {
  name.remove_prefix(name.find_last_of(". ") + 1);
  const std::u16string leading = before(parameters);
  for (std::u16string_view rest = leading;;) {
    rest = rest.substr(0, rest.find_last_not_of(u" *=:") + 1);
    const std::u16string_view word = last_name_of(rest);
    rest.remove_suffix(word.size());
    if (!word.empty() && utf8(word) == name)
      return parameters - static_cast<std::int64_t>(leading.size() - rest.size());
    if (word != u"function" && word != u"async") return std::nullopt;
  }
}

/// `units` go on for one more, which tells whether a carriage return ends its line.
void LineIndex::Bookmark::pass(std::u16string_view units, std::size_t from, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    if ((units[i] > '\r' && units[i] < u'\u2028') || !is_line_end(units[i]) || units.substr(i, 2) == u"\r\n") continue;
    ++lines;
    line_start = static_cast<std::uint32_t>(from + i + 1);
  }
}

void LineIndex::forget_movable() {
  std::erase_if(bookmarks_, [](const auto& entry) { return entry.second.size() * kStride <= kLargeObject; });
}

LineIndex::Position LineIndex::find(const Script& script, std::int64_t offset) {
  constexpr std::size_t kMostScripts = 4096;
  const auto at = static_cast<std::size_t>(offset);
  if (offset < 0 || at > script.source_.length()) return {};
  if (bookmarks_.size() > kMostScripts) bookmarks_.clear();
  std::vector<Bookmark>& marks = bookmarks_.try_emplace(field(script.object_, kId), 1).first->second;
  while (marks.size() <= at / kStride) {
    const std::size_t from = (marks.size() - 1) * kStride;
    const std::u16string units = script.source_.units(from, kStride + 1);
    if (units.size() < kStride) return {};
    marks.emplace_back(marks.back()).pass(units, from, kStride);
  }

  const std::size_t within = at % kStride;
  const std::u16string units = script.source_.units(at - within, within + segment::kMinifiedLine);
  if (units.size() < within || units.empty()) return {};
  Bookmark mark = marks[at / kStride];
  mark.pass(units, at - within, within);
  const std::u16string_view rest = std::u16string_view(units).substr(within);
  const auto after = static_cast<std::size_t>(std::ranges::find_if(rest, is_line_end) - rest.begin());
  const std::int64_t indent = mark.lines == 0 ? integer(field(script.object_, kColumnOffset)) : 0;
  return {static_cast<std::uint32_t>(1 + mark.lines + integer(field(script.object_, kLineOffset))),
          static_cast<std::uint32_t>(1 + offset - mark.line_start + indent),
          at - mark.line_start + after >= segment::kMinifiedLine};
}

}  // namespace loopcore::node
