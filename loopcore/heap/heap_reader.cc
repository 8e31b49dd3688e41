#include "loopcore/heap/heap_reader.h"

#include <tuple>

#include "loopcore/segment/samples.h"

namespace loopcore::node {
namespace {

/// The index of the first of an object's fields that has this type, and that field's map. Zeros if there is none.
std::pair<std::size_t, Tagged> find_field(Tagged object, int type) {
  for (std::size_t index = 1; index < 8; ++index) {
    if (const Tagged map = map_of(field(object, index)); type_in(map) == type) return {index, map};
  }
  return {};
}

}  // namespace

std::optional<HeapReader> HeapReader::of(Tagged function, std::uintptr_t exit_frame_field) {
  HeapReader reader;
  reader.exit_frame_field_ = exit_frame_field;
  std::tie(reader.function_to_shared_, reader.shared_map_) = find_field(function, v8::shared_type);
  const Tagged shared = reader.shared_of(function);
  std::tie(reader.shared_to_script_, reader.script_map_) = find_field(shared, v8::script_type);
  std::tie(reader.shared_to_scope_, reader.scope_map_) = find_field(shared, v8::scope_type);
  const bool is_whole = reader.shared_map_ != 0 && reader.script_map_ != 0 && reader.scope_map_ != 0;
  // A function that has never run has no scope of its own yet. The one just before its script is that of its parent.
  const bool has_run = reader.shared_to_scope_ + 1 != reader.shared_to_script_;
  // Any other object may hold what describes a function too, but only a function has that just before its context.
  const bool is_function =
      v8::function_to_context == v8::kAbsent ||
      (reader.function_to_shared_ + 1) * kWord == static_cast<std::size_t>(v8::function_to_context);
  return is_whole && has_run && is_function && v8::scope_fixed_fields != v8::kAbsent ? std::optional(reader)
                                                                                     : std::nullopt;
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
