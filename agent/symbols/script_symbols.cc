#include "agent/symbols/script_symbols.h"

#include <utility>

#include "wording/wording.h"

namespace loopscope {
namespace {

void to_original(const SourceMap& map, const std::filesystem::path& folder, const ScriptSample::Frame& sampled,
                 Function& function, Frame& frame) {
  const auto running = map.find(sampled.line, sampled.column, folder);
  if (!running) return;
  function.file = wording::valid_utf8(running->file.substr(0, 1024));
  if (running->is_ignored) function.origin = Origin::kDependency;
  frame.line = running->line;
  frame.column = 0;
  const auto defined = map.find(std::exchange(function.definition_line, 0), sampled.definition_column, folder);
  if (!defined || defined->file != running->file) return;
  function.definition_line = defined->line;
  if (sampled.is_defined_at_name && !defined->name.empty()) function.name = wording::valid_utf8(defined->name);
}

}  // namespace

void ScriptSymbols::add(const SourceMapFile& map) {
  const auto file = maps_.size() < kMostMaps ? files_.add(map.file, FileCache::Kind::kSourceMap, user_) : nullptr;
  if (file) maps_[map.script] = {file, map.folder};
}

Stack ScriptSymbols::resolve(const ScriptSample& sample) {
  const Instant at = loopcore::now();
  Stack stack;
  for (const ScriptSample::Frame& sampled : sample.frames) {
    Function function = sampled.function;
    Frame frame{
        nullptr,          sampled.line,     0, sampled.line_is_definition, sampled.is_minified ? sampled.column : 0,
        sampled.is_async, sampled.passes_on};
    // Where it is unknown, a function with no name is better split by line than merged with others.
    if (!function.definition && function.name.empty()) function.definition = frame.line;
    const auto sent = maps_.find(function.file);
    const SourceMap* map = sent != maps_.end() ? files_.map_of(*sent->second.file, at) : nullptr;
    if (map != nullptr) to_original(*map, sent->second.folder, sampled, function, frame);
    frame.function = std::make_shared<const Function>(std::move(function));
    stack.push_back(std::move(frame));
  }
  return stack;
}

}  // namespace loopscope
