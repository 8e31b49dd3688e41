#include "agent/symbols/script_symbols.h"

#include "wording/wording.h"

namespace loopscope {

void ScriptSymbols::add(const SourceMapFile& map) {
  const auto file = maps_.size() < kMostMaps ? files_.add(map.file, FileCache::Kind::kSourceMap, user_) : nullptr;
  if (file) maps_[map.script] = {file, map.folder};
}

Stack ScriptSymbols::resolve(const ScriptSample& sample) {
  const Instant at = loopcore::now();
  Stack stack;
  for (auto [function, line, column, line_is_definition] : sample.frames) {
    // Where it is unknown, a function with no name is better split by line than merged with others.
    if (!function.definition && function.name.empty()) function.definition = line;
    if (function.file.starts_with("node:")) function.definition.reset();
    const auto sent = maps_.find(function.file);
    const SourceMap* map = sent != maps_.end() ? files_.map_of(*sent->second.file, at) : nullptr;
    if (const auto original = map != nullptr ? map->find(line, column, sent->second.folder) : std::nullopt) {
      function.file = wording::valid_utf8(original->file.substr(0, 1024));
      line = original->line;
      if (original->is_ignored) function.origin = Origin::kDependency;
    }
    stack.push_back({std::make_shared<const Function>(std::move(function)), line, 0, line_is_definition});
  }
  return stack;
}

}  // namespace loopscope
