#include "loopcore/heap/frame_namer.h"

#include <utility>

namespace loopcore::node {
namespace {

/// "JSON.parse", from the built-in's own name if that is known, and from what its caller's source says.
std::string call_name(const std::string& builtin, const std::optional<Script::Call>& call, bool is_cpp) {
  const std::string& name = builtin.empty() && call && (call->is_method || is_cpp) ? call->name : builtin;
  // Those of an addon or of Node may have the same names, but are written in C++.
  if (!is_cpp && (name == "test" || name == "exec")) return "RegExp." + name;
  for (const std::string_view method : {"match", "matchAll", "search", "replace", "replaceAll"}) {
    if (!is_cpp && name == method) return "String." + name;
  }
  return call && call->name == name ? call->receiver + name : name;
}

/// A function of Node's, as the program wrote it. All of zlib's synchronous ones are one function under many names.
void name_as_called(segment::ScriptFrame& callee, const segment::ScriptFrame& caller, const Script::Call& call) {
  if (!callee.file.view().starts_with("node:") || caller.file.view().starts_with("node:")) return;
  const std::string_view name = callee.function.view();
  if (name == call.name || (name == "syncBufferWrapper" && call.name.ends_with("Sync")))
    callee.function.assign(call.receiver + call.name);
}

}  // namespace

std::vector<segment::ScriptFrame> FrameNamer::name(const WalkedStack& stack) {
  constexpr std::size_t kMostRemembered = 2048;
  const CachedFields cached;
  if (named_.size() > kMostRemembered) named_.clear();
  if (compiled_.size() + interpreted_.size() > 4 * kMostRemembered) forget();

  bool is_in_callee = stack.frames_inside > 0;
  bool is_cpp = stack.exit_frame != 0 && stack.frames_inside == 1;
  std::string builtin = stack.exit_callee != 0 ? heap_.name_of_builtin(stack.exit_callee) : "";
  std::vector<segment::ScriptFrame> frames;
  for (const Site& site : sites_of(stack, is_in_callee)) {
    const std::optional<Named> named = find(site);
    // With no function running, those that await are not at work.
    if (site.is_awaiting && (!named || frames.empty())) break;
    if (!named) return {};
    if (named->is_builtin && !frames.empty()) continue;
    if (named->is_builtin) {
      builtin = named->frame.function.view();
      is_cpp = false;
      continue;
    }
    // V8 does work that has piled up, such as a GC, as the next function is entered. That function did not cause it.
    if (frames.empty() && named->is_at_entry && stack.exit_frame != 0 && builtin.empty()) {
      is_in_callee = false;
      continue;
    }
    const std::string call =
        frames.empty() && (is_in_callee || !builtin.empty()) ? call_name(builtin, named->call, is_cpp) : "";
    if (!call.empty()) frames.emplace_back().function.assign(call);
    if (!frames.empty() && named->call) name_as_called(frames.back(), named->frame, *named->call);
    frames.push_back(named->frame);
  }
  return frames;
}

std::vector<Site> FrameNamer::sites_of(const WalkedStack& stack, bool& is_in_callee) {
  std::vector<Site> sites;
  inlined_.clear();
  const auto add = [&](const std::vector<Site>& more) {
    sites.insert(sites.end(), more.begin(), more.end());
    for (std::size_t index = 0; index + 1 < more.size(); ++index) inlined_.push_back(more[index].shared);
  };
  for (const WalkedFrame& frame : std::span(stack.frames).first(stack.count)) {
    const auto is_its_own = [&](std::uintptr_t pc) {
      return code_.is_compiled(pc) && !compiled(pc, frame).empty() && compiled(pc, frame).back().shared == frame.shared;
    };
    std::uintptr_t pc = frame.pc;
    if (&frame == stack.frames.data() && stack.frames_inside == 0 && !is_its_own(pc)) {
      // A built-in with no frame is running, or a function that is making or has left its own.
      if (code_.is_compiled(pc)) add(compiled(pc, frame));
      const auto own =
          std::ranges::find_if(stack.return_addresses, [&](std::uintptr_t it) { return is_its_own(it - 1); });
      if (own != stack.return_addresses.end()) pc = *own - 1;
      is_in_callee = sites.empty() && own != stack.return_addresses.end();
    }
    if (is_its_own(pc)) {
      add(compiled(pc, frame));
      continue;
    }
    const auto [known, is_new] =
        interpreted_.try_emplace({frame.is_awaiting ? frame.shared : frame.bytecode, frame.bytecode_offset});
    if (is_new || known->second.shared != frame.shared)
      known->second = frame.is_awaiting ? positions_.at_await(frame) : positions_.in_bytecode(frame);
    known->second.is_awaiting = frame.is_awaiting;
    sites.push_back(known->second);
  }
  return sites;
}

const std::vector<Site>& FrameNamer::compiled(std::uintptr_t pc, const WalkedFrame& frame) {
  const auto [known, is_new] = compiled_.try_emplace({pc, frame.shared});
  if (is_new) known->second = positions_.in_compiled(pc, frame);
  return known->second;
}

/// Strings may be young, and move at any GC. Within a pause no memory is used again, so what has moved is only
/// unreadable.
std::optional<FrameNamer::Named> FrameNamer::find(const Site& site) {
  if (const auto known = named_.find(site); known != named_.end()) return known->second;
  for (int attempt = 0; attempt < 3; ++attempt) {
    const std::uint32_t epoch = gc_epoch_;
    if (std::exchange(epoch_of_cache_, epoch) != epoch || epoch % 2 != 0) CachedFields::forget();
    std::optional<Named> named = read(site);
    if (gc_epoch_ != epoch) {
      lines_.forget_movable();
      continue;
    }
    if (!named) break;
    const bool is_in_pause = epoch % 2 != 0;
    const bool may_lack_file = !named->is_builtin && named->frame.file.view().empty();
    // This may take longer than from one scavenge to the next, but V8 keeps such a string among the old objects.
    if (!source_maps_.knows(named->frame.file)) {
      std::string url = Script(named->script).source_map_url();
      if (!is_in_pause || !url.empty()) source_maps_.note(named->frame.file, std::move(url));
    }
    if (is_in_pause) return may_lack_file ? std::nullopt : named;
    return named_[site] = *named;
  }
  return std::nullopt;
}

std::optional<FrameNamer::Named> FrameNamer::read(const Site& site) {
  if (!heap_.is_shared(site.shared)) return std::nullopt;
  Named named;
  segment::ScriptFrame& frame = named.frame;
  const Tagged script_object = heap_.script_of(site.shared);
  named.is_builtin = script_object == 0;
  if (named.is_builtin) {
    frame.function.assign(heap_.name_of_builtin(site.shared));
    return named;
  }

  const Script script(script_object);
  const HeapReader::Definition definition = heap_.definition_of(site.shared);
  const bool knows_line = site.offset >= 0;
  const LineIndex::Position running = lines_.find(script, knows_line ? site.offset : definition.start);
  if (running.line == 0) return std::nullopt;
  frame.function.assign(String(definition.name).text(sizeof frame.function));
  frame.file.assign_tail(script.name());
  named.script = script_object;
  frame.running = {running.line, running.column};
  frame.line_is_definition = knows_line ? 0 : 1;
  frame.is_minified = running.is_minified ? 1 : 0;

  const std::optional<std::int64_t> name = script.name_before(definition.start, frame.function.view());
  const LineIndex::Position defined = lines_.find(script, name.value_or(definition.start));
  frame.defined = {defined.line, defined.column};
  frame.is_defined_at_name = name ? 1 : 0;
  frame.definition = static_cast<std::uint32_t>(definition.start + 1);
  named.is_at_entry = site.offset == definition.start;
  if (knows_line && !site.is_awaiting) named.call = script.call_at(site.offset);
  frame.link = site.is_awaiting ? segment::ScriptFrame::kAwaits : 0;
  if (knows_line && script.calls_next_at(site.offset)) frame.link |= segment::ScriptFrame::kPassesOn;
  return named;
}

void FrameNamer::forget() {
  compiled_.clear();
  interpreted_.clear();
  named_.clear();
}

}  // namespace loopcore::node
