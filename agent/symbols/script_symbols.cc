#include "agent/symbols/script_symbols.h"

#include <algorithm>
#include <span>

namespace loopscope {
namespace {

namespace segment = loopcore::segment;
using segment::ScriptStack;

bool is_own(const std::string& file) {
  return !file.empty() && !file.starts_with("node:") && !file.starts_with("wasm://") &&
         file.find("node_modules/") == std::string::npos;
}

/// Anything else in that header is none of loopscope's business.
bool is_traceparent(std::string_view text) {
  constexpr std::string_view kShape = "xx-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx-xxxxxxxxxxxxxxxx-xx";
  return std::ranges::equal(text, kShape, [](char given, char shape) {
    return shape == '-' ? given == '-' : (given >= '0' && given <= '9') || (given >= 'a' && given <= 'f');
  });
}

}  // namespace

void ScriptSymbols::add_source_map(const ProbeMessage& message) {
  const auto untrusted = message.as<segment::SourceMapFile>();
  const auto file = maps_.size() < kMostMaps ? files_.add(message.file, FileCache::Kind::kSourceMap, user_) : nullptr;
  if (!file) return;
  maps_[std::string(untrusted->script.view())] = {file, untrusted->folder.view()};
}

StackSample ScriptSymbols::resolve(const ProbeMessage& message) {
  const Instant at = loopcore::now();
  const auto untrusted = message.as<ScriptStack>();
  StackSample sample{.at = bounded(untrusted->header.at),
                     .native_call = untrusted->precision == ScriptStack::Precision::kExact ? 0 : untrusted->interrupt,
                     .is_afterwards = untrusted->precision == ScriptStack::Precision::kAfterwards};
  if (!untrusted->path.view().empty()) {
    v1::Request& request = sample.request.emplace();
    request.set_method(valid_utf8(untrusted->method.view()));
    request.set_path(valid_utf8(untrusted->path.view()));
    if (is_traceparent(untrusted->traceparent.view()))
      request.set_traceparent(std::string(untrusted->traceparent.view()));
  }

  const std::size_t frame_bytes = message.bytes.size() - std::min(message.bytes.size(), offsetof(ScriptStack, frames));
  const std::size_t count = std::min(frame_bytes / sizeof(segment::ScriptFrame), ScriptStack::kMostFrames);
  for (const segment::ScriptFrame& from : std::span(untrusted->frames).first(count)) {
    v1::Frame& frame = *sample.stack.add_frames();
    const auto sent = maps_.find(from.file.view());
    const SourceMap* map = sent != maps_.end() ? files_.map_of(*sent->second.file, at) : nullptr;
    const auto original = map != nullptr ? map->find(from.line, from.column, sent->second.folder) : std::nullopt;
    frame.set_function(valid_utf8(from.function.view()));
    frame.set_file(valid_utf8(original ? std::string_view(original->file).substr(0, 1024) : from.file.view()));
    frame.set_line(original ? original->line : from.line);
    // Where it is unknown, a function with no name is better split by line than merged with others.
    const std::uint64_t definition = from.definition != 0 || !frame.function().empty() ? from.definition : from.line;
    if (definition != 0 && !frame.file().starts_with("node:")) frame.set_definition(definition);
    frame.set_is_own(is_own(frame.file()));
  }
  return sample;
}

}  // namespace loopscope
