#include "loopcore/node/heap_reader.h"

#include <array>

#include "loopcore/node/script_text.h"
#include "loopcore/node/stack_walk.h"

namespace loopcore::node {

std::optional<HeapReader> HeapReader::calibrate(v8::Isolate* isolate, napi_value landmark, std::string_view name) {
  const napi_value script_name = v8::script_origin(landmark).resource_name(isolate);
  HeapReader reader;
  if (script_name == nullptr || !reader.find_function_fields(tagged(landmark), tagged(script_name)) ||
      !reader.find_exit_frame_field(isolate, tagged(landmark))) {
    return std::nullopt;
  }
  const Tagged shared = reader.shared_of(tagged(landmark));
  const Script script(reader.script_of(shared));
  for (reader.shared_to_scope_ = 1; reader.shared_to_scope_ < reader.shared_to_script_; ++reader.shared_to_scope_) {
    reader.scope_map_ = map_of(field(shared, reader.shared_to_scope_));
    for (const bool has_positions_first : {true, false}) {
      reader.has_positions_first_ = has_positions_first;
      const Definition definition = reader.definition_of(shared);
      if (String(definition.name).text(name.size() + 1) == name && script.name_before(definition.start, name))
        return reader;
    }
  }
  return std::nullopt;
}

bool HeapReader::find_function_fields(Tagged function, Tagged script_name) {
  for (function_to_shared_ = 3; function_to_shared_ < 8; ++function_to_shared_) {
    const Tagged shared = shared_of(function);
    for (shared_to_script_ = 1; shared_to_script_ < 8; ++shared_to_script_) {
      const Tagged script = field(shared, shared_to_script_);
      if (field(script, Script::kName) != script_name || !String(field(script, Script::kSource)).is_string()) continue;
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
  constexpr std::uintptr_t kFarthest = 64 * 1024;
  const auto start = reinterpret_cast<std::uintptr_t>(isolate);
  const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  std::array<std::uintptr_t, 4096> words{};
  read_own_memory(start, words.data(), sizeof words);
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (words[i] - here > kFarthest) continue;
    const FrameSlots exit = FrameSlots::at(words[i]);
    if (is_object(exit.context_or_marker) || FrameSlots::at(exit.caller).function != function) continue;
    exit_frame_field_ = start + i * kWord;
    return true;
  }
  return false;
}

Tagged HeapReader::script_of(Tagged shared) const {
  const Tagged direct = field(shared, shared_to_script_);
  if (map_of(direct) == script_map_) return direct;
  // Before V8 12, a debugger or coverage puts a record of its own in between.
  for (std::size_t index = 1; index <= 4 && map_of(field(shared, shared_to_scope_)) == scope_map_; ++index) {
    if (const Tagged script = field(direct, index); map_of(script) == script_map_) return script;
  }
  return 0;
}

std::string HeapReader::name_of_builtin(Tagged shared) const {
  if (!is_shared(shared) || script_of(shared) != 0) return {};
  const std::string name = String(field(shared, shared_to_scope_)).text(sizeof segment::ScriptFrame::function);
  // Their numbers of parameters tell these two from Date.parse and from any addon's function.
  const std::uint16_t parameters = length_of(shared);
  const bool is_json = (name == "parse" && parameters == 2) || (name == "stringify" && parameters == 3);
  return (is_json ? "JSON." : "") + name;
}

/// Until it is compiled, its data is its inferred name and then its start.
std::int64_t HeapReader::start_of(Tagged shared) const {
  const std::int64_t start = definition_of(shared).start;
  return start >= 0 ? start : static_cast<std::int32_t>(field(field(shared, 1), 2));
}

/// A compiled function's name and start lie in its scope's description, after the names of its captured variables.
HeapReader::Definition HeapReader::definition_of(Tagged shared) const {
  constexpr std::size_t kLocalCount = 3;
  constexpr std::int64_t kMostInlineLocalNames = 75;
  const Tagged scope = field(shared, shared_to_scope_);
  if (map_of(scope) != scope_map_) return {};
  Definition definition;
  if (has_positions_first_) definition.start = integer(field(scope, kLocalCount + 1));
  std::size_t index = scope_to_names();
  const std::int64_t locals = integer(field(scope, kLocalCount));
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
  if (!has_positions_first_ && is_integer(field(scope, index))) definition.start = integer(field(scope, index));
  return definition;
}

}  // namespace loopcore::node
