#include "loopcore/node/heap_reader.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <locale>
#include <vector>

#include "loopcore/probe/own_memory.h"

namespace loopcore::node {
namespace {

// These have been the same from V8 10 to 14, as Node builds it: words of 8 bytes, with no pointer compression.
constexpr std::size_t kWord = 8;
constexpr std::size_t kScriptSource = 1;
constexpr std::size_t kScriptName = 2;
constexpr std::size_t kScriptLineOffset = 3;
constexpr std::size_t kScopeLocalCount = 3;
constexpr std::int64_t kMostInlineLocalNames = 75;

constexpr bool is_integer(Tagged word) { return static_cast<std::uint32_t>(word) == 0; }
constexpr std::int64_t integer(Tagged word) { return static_cast<std::int64_t>(word) >> 32; }

Tagged field(Tagged object, std::size_t index) {
  return is_object(object) ? read_own<Tagged>(object - 1 + index * kWord) : 0;
}
Tagged map_of(Tagged object) { return field(object, 0); }

/// A frame's slots lie below its frame pointer, and its caller's frame pointer at it.
struct Frame {
  Tagged function;
  Tagged context_or_marker;  ///< An object in a JavaScript frame alone.
  std::uintptr_t caller;

  static Frame at(std::uintptr_t pointer) { return read_own<Frame>(pointer - 2 * kWord); }
};

class String {
 public:
  explicit String(Tagged object) : object_(object) {
    const Tagged map = map_of(object);
    type_ = is_object(map) ? read_own<std::uint16_t>(map - 1 + 12) : kFirstOtherType;
    length_ = is_string() ? static_cast<std::uint32_t>(field(object, 1) >> 32U) : 0;
  }

  [[nodiscard]] bool is_string() const { return type_ < kFirstOtherType; }
  [[nodiscard]] std::uint32_t length() const { return length_; }

  /// Appends up to `count` UTF-16 units, from `from` on.
  // NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it
  void append(std::u16string& units, std::size_t from, std::size_t count, int depth = 0) const {
    if (from >= length_ || count == 0 || depth > 16) return;
    count = std::min<std::size_t>(count, length_ - from);
    const auto inner = [this](std::size_t index) { return String(field(object_, index)); };
    switch (type_ & 7U) {
      case kSequential: return append_at(units, object_ - 1 + 2 * kWord, from, count);
      case kExternal: return append_at(units, (type_ & kUncached) != 0 ? 0 : field(object_, 3), from, count);
      case kThin: return inner(2).append(units, from, count, depth + 1);
      case kSliced:
        return inner(2).append(units, from + static_cast<std::size_t>(integer(field(object_, 3))), count, depth + 1);
      case kCons: {
        const String first = inner(2);
        const std::size_t in_first = from < first.length_ ? std::min<std::size_t>(count, first.length_ - from) : 0;
        first.append(units, from, in_first, depth + 1);
        return inner(3).append(units, from + in_first - first.length_, count - in_first, depth + 1);
      }
      default: return;
    }
  }

 private:
  static constexpr std::uint16_t kFirstOtherType = 0x80;
  enum : unsigned { kSequential = 0, kCons = 1, kExternal = 2, kSliced = 3, kThin = 5, kOneByte = 8, kUncached = 16 };

  void append_at(std::u16string& units, std::uintptr_t characters, std::size_t from, std::size_t count) const {
    if (characters == 0) return;
    if ((type_ & kOneByte) != 0) {
      std::vector<unsigned char> bytes(count);
      bytes.resize(read_own_memory(characters + from, bytes.data(), count));
      units.append(bytes.begin(), bytes.end());
    } else {
      const std::size_t had = units.size();
      units.resize(had + count);
      units.resize(had + read_own_memory(characters + from * 2, &units[had], count * 2) / 2);
    }
  }

  Tagged object_;
  std::uint16_t type_;
  std::uint32_t length_;
};

std::string utf8(std::u16string_view units) {
  std::string text;
  std::mbstate_t state{};
  text.resize(units.size() * 3);
  const char16_t* read_to = nullptr;
  char8_t* written_to = nullptr;
  auto* start = reinterpret_cast<char8_t*>(text.data());
  struct Converter : std::codecvt<char16_t, char8_t, std::mbstate_t> {};
  Converter().out(state, units.begin(), units.end(), read_to, start, start + text.size(), written_to);
  text.resize(static_cast<std::size_t>(written_to - start));
  return text;
}

constexpr std::size_t kChunk = 64 * 1024;

enum class Comment { kSourceUrl = 1, kSourceMapUrl };

/// V8 keeps what those comments say just after the script's flags, which have moved by one word.
Tagged comment_of(Tagged script, Comment comment) {
  constexpr std::size_t kEarliestFlags = 12;
  const std::size_t flags = kEarliestFlags + (is_integer(field(script, kEarliestFlags)) ? 0 : 1);
  return field(script, flags + static_cast<std::size_t>(comment));
}

struct Call {
  std::int64_t offset;
  std::string receiver;  ///< With its dot, if it is capitalized as Date and Buffer are.
};

bool is_in_name(char16_t unit) { return unit >= 0x80 || std::isalnum(unit) != 0 || unit == '_' || unit == '$'; }

std::string receiver_before(std::u16string_view call) {
  if (!call.ends_with(u'.')) return {};
  const std::u16string_view name(std::find_if_not(std::next(call.rbegin()), call.rend(), is_in_name).base(),
                                 call.end());
  return name.front() >= 'A' && name.front() <= 'Z' ? utf8(name) : "";
}

/// Where `callee` is called between two offsets of a script, if that is in one place only.
std::optional<Call> only_call_of(std::string_view callee, Tagged script, std::int64_t start, std::int64_t end) {
  callee.remove_prefix(callee.rfind('.') + 1);
  if (callee.empty() || start < 0 || end <= start || end - start > std::int64_t{kChunk}) return std::nullopt;
  std::u16string body;
  String(field(script, kScriptSource))
      .append(body, static_cast<std::size_t>(start), static_cast<std::size_t>(end - start));
  const std::u16string call = std::u16string(callee.begin(), callee.end()) + u'(';
  std::optional<Call> found;
  for (std::size_t at = body.find(call, 1); at != std::u16string::npos; at = body.find(call, at + 1)) {
    const std::u16string_view before = std::u16string_view(body).substr(0, at);
    if (is_in_name(before.back()) || before.ends_with(u"function ")) continue;
    if (found) return std::nullopt;
    found = {start + static_cast<std::int64_t>(at), receiver_before(before)};
  }
  return found;
}

}  // namespace

std::string HeapReader::text(Tagged string, std::size_t most) {
  std::u16string units;
  String(string).append(units, 0, most);
  return utf8(units);
}

Tagged HeapReader::element(Tagged array, std::size_t index) {
  const bool is_within = static_cast<std::int64_t>(index) < integer(field(array, kArrayLength));
  return is_within ? field(field(array, kArrayElements), kFirstElement + index) : 0;
}

std::uintptr_t HeapReader::exit_frame() const { return read_own<std::uintptr_t>(exit_frame_field_); }

// ---- Calibration

std::optional<HeapReader> HeapReader::calibrate(v8::Isolate* isolate, napi_value landmark, std::string_view name) {
  const napi_value script_name = v8::script_origin(landmark).resource_name(isolate);
  const auto line = static_cast<std::uint32_t>(v8::script_line(landmark) + 1);
  HeapReader reader;
  if (script_name == nullptr || !reader.find_function_fields(tagged(landmark), tagged(script_name)) ||
      !reader.find_exit_frame_field(isolate, tagged(landmark))) {
    return std::nullopt;
  }
  const Tagged shared = field(tagged(landmark), reader.function_to_shared_);
  for (reader.shared_to_scope_ = 1; reader.shared_to_scope_ < reader.shared_to_script_; ++reader.shared_to_scope_) {
    reader.scope_map_ = map_of(field(shared, reader.shared_to_scope_));
    for (const bool has_positions_first : {true, false}) {
      reader.has_positions_first_ = has_positions_first;
      segment::ScriptFrame frame{};
      if (reader.describe(shared, frame, nullptr, nullptr) && frame.function.view() == name && frame.line == line) {
        reader.forget_positions();
        return reader;
      }
    }
  }
  return std::nullopt;
}

bool HeapReader::find_function_fields(Tagged function, Tagged script_name) {
  for (function_to_shared_ = 3; function_to_shared_ < 8; ++function_to_shared_) {
    const Tagged shared = field(function, function_to_shared_);
    for (shared_to_script_ = 1; shared_to_script_ < 8; ++shared_to_script_) {
      const Tagged script = field(shared, shared_to_script_);
      if (field(script, kScriptName) != script_name || !String(field(script, kScriptSource)).is_string()) continue;
      shared_map_ = map_of(shared);
      script_map_ = map_of(script);
      return true;
    }
  }
  return false;
}

/// The isolate keeps the frame through which JavaScript last called out. Right now, that frame's caller is the
/// landmark.
bool HeapReader::find_exit_frame_field(v8::Isolate* isolate, Tagged function) {
  const auto start = reinterpret_cast<std::uintptr_t>(isolate);
  const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  std::array<std::uintptr_t, 4096> words{};
  read_own_memory(start, words.data(), sizeof words);
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (words[i] - here > kChunk) continue;
    const Frame exit = Frame::at(words[i]);
    if (is_object(exit.context_or_marker) || Frame::at(exit.caller).function != function) continue;
    exit_frame_field_ = start + i * kWord;
    return true;
  }
  return false;
}

// ---- Frames

std::vector<Tagged> HeapReader::functions_above(std::uintptr_t exit_frame) {
  std::vector<Tagged> functions;
  std::array<std::byte, 4096> copy;
  std::uintptr_t copy_start = 0;
  std::uintptr_t copy_end = 0;
  // Node is built with frame pointers, so the chain leads through C++ to earlier JavaScript too.
  std::uintptr_t pointer = exit_frame;
  for (int step = 0; step < 1024; ++step) {
    const std::uintptr_t start = pointer - 2 * kWord;
    if (start >= copy_end || copy_end - start < sizeof(Frame)) {
      copy_start = start;
      copy_end = start + read_own_memory(start, copy.data(), copy.size());
      if (copy_end - start < sizeof(Frame)) break;
    }
    Frame frame{};
    std::memcpy(&frame, &copy[start - copy_start], sizeof frame);
    if (is_object(frame.context_or_marker)) functions.push_back(frame.function);
    if (frame.caller <= pointer) break;
    pointer = frame.caller;
  }
  return functions;
}

/// A built-in that is written in C++ is entered through a frame that holds it, and then the number of its arguments.
bool HeapReader::describe_builtin(std::uintptr_t exit_frame, segment::ScriptFrame& frame) const {
  constexpr Tagged kRuntimeCall = 6;  // That kind of frame holds whatever its caller had on the stack.
  constexpr std::int64_t kHiddenArguments = 4;
  if (exit_frame == 0) return false;
  const auto [marker, caller, return_address, new_target, function, arguments] =
      read_own<std::array<Tagged, 6>>(exit_frame - kWord);
  if (marker == kRuntimeCall || is_object(marker) || !is_integer(arguments) || integer(arguments) < kHiddenArguments)
    return false;
  const Tagged shared = field(function, function_to_shared_);
  if (map_of(shared) != shared_map_ || map_of(field(shared, shared_to_script_)) == script_map_) return false;
  const std::string name = text(field(shared, shared_to_scope_), sizeof frame.function);
  // Their numbers of parameters tell these two from Date.parse and from any addon's function.
  const auto parameters = static_cast<std::uint16_t>(field(shared, shared_to_script_ + 1));
  const bool is_json = (name == "parse" && parameters == 2) || (name == "stringify" && parameters == 3);
  frame = {};
  frame.function.assign((is_json ? "JSON." : "") + name);
  return !name.empty();
}

std::size_t HeapReader::describe(std::span<const Tagged> functions, std::span<segment::ScriptFrame> frames,
                                 std::size_t count, SourceMaps& scripts) {
  for (const Tagged function : functions) {
    segment::ScriptFrame* callee = count > 0 ? &frames[count - 1] : nullptr;
    if (count < frames.size() && describe(field(function, function_to_shared_), frames[count], &scripts, callee))
      ++count;
  }
  return count;
}

std::size_t HeapReader::put_back_call(segment::ScriptFrame builtin, std::span<const Tagged> owners,
                                      std::span<segment::ScriptFrame> frames, std::size_t count) {
  for (const Tagged owner : owners) {
    segment::ScriptFrame caller{};
    if (!describe(owner, caller, nullptr, &builtin) || caller.line_is_definition != 0) continue;
    const auto used = frames.first(count);
    const auto same = std::ranges::find_if(
        used, [&](const auto& it) { return it.definition == caller.definition && it.file == caller.file; });
    if (same == used.end()) return count;
    same->line = caller.line;
    same->column = caller.column;
    // The frames that it has entered since give way to the built-in.
    const auto kept = std::min(static_cast<std::size_t>(used.end() - same), frames.size() - 1);
    std::memmove(static_cast<void*>(&frames[1]), &*same, kept * sizeof(segment::ScriptFrame));
    frames.front() = builtin;
    return kept + 1;
  }
  return count;
}

/// A compiled function's name and start lie in its scope's description, after the names of its captured variables.
HeapReader::Definition HeapReader::definition_of(Tagged shared) const {
  const Tagged scope = field(shared, shared_to_scope_);
  if (map_of(scope) != scope_map_) return {};
  Definition definition;
  std::size_t index = kScopeLocalCount + 1;
  if (has_positions_first_) {
    definition.start = integer(field(scope, index));
    definition.end = integer(field(scope, index + 1));
    index += 2;
  }
  const std::int64_t locals = integer(field(scope, kScopeLocalCount));
  if (locals < 0) return {};
  index += static_cast<std::size_t>(locals + (locals < kMostInlineLocalNames ? locals : 1));

  // Its own name and a slot number; then, for most functions, the name that V8 inferred from an assignment.
  if (String(field(scope, index)).is_string()) {
    definition.name = field(scope, index);
    index += 2;
  } else if (is_integer(field(scope, index)) && integer(field(scope, index + 1)) == -1) {
    index += 2;
  }
  if (const Tagged inferred = field(scope, index); is_object(inferred)) {
    if (String(definition.name).length() == 0) definition.name = inferred;
    ++index;
  }
  if (has_positions_first_ || !is_integer(field(scope, index))) return definition;
  definition.start = integer(field(scope, index));
  definition.end = integer(field(scope, index + 1));
  return definition;
}

bool HeapReader::describe(Tagged shared, segment::ScriptFrame& frame, SourceMaps* scripts,
                          segment::ScriptFrame* callee) {
  if (map_of(shared) != shared_map_) return false;
  Tagged script = field(shared, shared_to_script_);
  // Before V8 12, a debugger or coverage puts a record of its own in between.
  for (std::size_t index = 1; map_of(script) != script_map_;
       script = field(field(shared, shared_to_script_), index++)) {
    if (index > 4) return false;
  }
  const Definition definition = definition_of(shared);
  frame.function.assign(text(definition.name, sizeof frame.function));
  const std::string file = text(field(script, kScriptName), 1024);
  frame.file.assign_tail(!file.empty() ? file : text(comment_of(script, Comment::kSourceUrl), 1024));
  if (scripts != nullptr && !scripts->knows(frame.file))
    scripts->note(frame.file, text(comment_of(script, Comment::kSourceMapUrl), 64U << 20U));
  const bool has_callee = callee != nullptr && !file.starts_with("node:");
  const auto call =
      has_callee ? only_call_of(callee->function.view(), script, definition.start, definition.end) : std::nullopt;
  if (call && callee->file.view().empty() && !callee->function.view().starts_with("JSON.")) {
    callee->function.assign(call->receiver + std::string(callee->function.view()));
  }
  const Position position = position_in(script, frame.file, call ? call->offset : definition.start);
  frame.line_is_definition = call ? 0 : 1;
  frame.line = position.line;
  frame.column = position.column;
  frame.definition = static_cast<std::uint64_t>(definition.start + 1);
  return true;
}

/// Read directly: V8 has just handed over this object, on this thread, and it has more words than its map.
Tagged HeapReader::owner_of(napi_value frame) {
  return reinterpret_cast<const Tagged*>(tagged(frame) - 1)[1];  // NOLINT(performance-no-int-to-ptr)
}

std::optional<std::uint64_t> HeapReader::definition_of_owner(Tagged owner) const {
  if (map_of(owner) != shared_map_) return std::nullopt;
  return static_cast<std::uint64_t>(definition_of(owner).start + 1);
}

bool HeapReader::is_at_entry(napi_value frame) const { return map_of(owner_of(frame)) == script_map_; }

std::uint64_t HeapReader::definition_at_entry(napi_value frame) const {
  const Tagged flags = field(tagged(frame), 3);  // All but the lowest are the position.
  return is_at_entry(frame) && is_integer(flags) ? static_cast<std::uint64_t>(integer(flags) / 2 + 1) : 0;
}

HeapReader::Position HeapReader::position_in(Tagged script, const segment::ScriptName& name, std::int64_t offset) {
  const String source(field(script, kScriptSource));
  if (offset < 0 || offset > source.length()) return {};
  if (positions_.size() > 4096) positions_.clear();
  const auto [known, is_new] = positions_.try_emplace({std::string(name.view()), source.length(), offset});
  if (!is_new) return known->second;

  const auto end = static_cast<std::size_t>(offset);
  std::int64_t line = 1 + integer(field(script, kScriptLineOffset));
  std::size_t own_line_start = 0;
  std::u16string units;
  for (std::size_t from = 0; from < end; from += kChunk) {
    units.clear();
    source.append(units, from, std::min(kChunk, end - from));
    if (units.empty()) return {};
    for (std::size_t at = units.find('\n'); at != std::u16string::npos; at = units.find('\n', at + 1)) {
      ++line;
      own_line_start = from + at + 1;
    }
  }
  return known->second = {static_cast<std::uint32_t>(line), static_cast<std::uint32_t>(end - own_line_start + 1)};
}

}  // namespace loopcore::node
