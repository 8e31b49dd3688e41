#include "agent/cli/gate.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <filesystem>
#include <utility>

#include "agent/profile/blame.h"
#include "loopcore/terms/file_url.h"
#include "wording/wording.h"

namespace loopscope {
namespace {

using loopcore::path_of_script;

/// From the working directory, if it is below that.
std::string short_path_of(const std::string& script) {
  std::error_code ignored;
  static const std::string here = std::filesystem::current_path(ignored) / "";
  const std::string path = path_of_script(script);
  return path.substr(path.starts_with(here) ? here.size() : 0);
}

/// As editors and CI services make links of it.
std::string file_and_line(const Frame& frame) {
  if (frame.function->file.empty()) return place_of(frame);
  return fmt::format("{}:{}", wording::printable(short_path_of(frame.function->file)), frame.line);
}

/// The brackets in a path such as app/[id]/page.js are meant as they are.
bool fits(const std::string& pattern, const std::string& text) {
  std::string escaped;
  for (const char each : pattern) escaped += each == '*' ? std::string("*") : std::string{'\\', each};
  return fnmatch(escaped.c_str(), text.c_str(), 0) == 0;
}

bool names_function(const std::string& pattern, const Function& function) {
  return !function.name.empty() && (fits(pattern, function.name) || fits("*." + pattern, function.name) ||
                                    fits(pattern + "(*", function.name) || pattern.ends_with('.' + function.name));
}

bool names_file(std::string pattern, const Frame& frame) {
  if (pattern.starts_with("./")) pattern.erase(0, 2);
  if (pattern.ends_with('/')) pattern.pop_back();
  // The folders above the project are no part of a relative name, or src would allow all of /usr/src/app.
  const bool is_relative = !pattern.starts_with('/');
  if (is_relative) pattern.insert(0, "*/");
  const std::string path =
      is_relative ? '/' + short_path_of(frame.function->file) : path_of_script(frame.function->file);
  return fits(pattern, path) || fits(pattern + "/*", path) || fits(pattern, fmt::format("{}:{}", path, frame.line));
}

}  // namespace

void Gate::add(const Event& event) {
  if (const auto* snapshot = std::get_if<std::shared_ptr<const LoopSnapshot>>(&event)) {
    if (((*snapshot)->failed_checks & (kNoProc | kUnreadableMemory | kSignalTaken)) != 0)
      hindered_.insert((*snapshot)->loop);
  }
  const auto* incident = std::get_if<std::shared_ptr<const Incident>>(&event);
  if (incident == nullptr) return;
  const Incident& it = **incident;
  const std::string id = incident_id(*it.loop, it.kind, it.start);
  open_[id] = *incident;
  if (it.state == Outcome::kOpen) return;
  judge(it);
  open_.erase(id);
}

void Gate::conclude() {
  for (const auto& [id, incident] : std::exchange(open_, {})) judge(*incident);
}

/// A busy machine may also leave a stall with no stack, and must not fail the gate.
bool Gate::was_blind() const {
  return std::ranges::any_of(hindered_, [this](const LoopRef& loop) { return with_unseen_stall_.contains(loop); });
}

void Gate::judge(const Incident& incident) {
  for (const OwnBlock& block : incident.own_blocks) judge(block);
  if (incident.stacks.empty() && (incident.cause == Cause::kCpu || incident.cause == Cause::kBlockingCall))
    with_unseen_stall_.insert(incident.loop);
}

/// A function is allowed with all that it calls. A file is not, or a helper that wraps each test would excuse them all.
bool Gate::is_allowed(const Stack& stack) const {
  const auto innermost = std::ranges::find(stack, Origin::kOwn, &Frame::origin);
  // What has called the program's code, such as a runner's `run`, is not what the user means.
  const auto callers = std::ranges::find(stack.rbegin(), stack.rend(), Origin::kOwn, &Frame::origin).base();
  return std::ranges::any_of(allowed_, [&](const std::string& pattern) {
    for (auto frame = stack.begin(); frame != callers; ++frame) {
      if (names_function(pattern, *frame->function) || (frame <= innermost && names_file(pattern, *frame))) return true;
    }
    return false;
  });
}

void Gate::judge(const OwnBlock& block) {
  StackTally tally;
  for (const auto& [stack, samples, weight] : block) {
    if (!is_allowed(*stack)) tally.add({.stack = stack, .weight = weight}, samples);
  }
  if (tally.whole() < threshold_) return void(++allowed_blocks_);
  std::vector<Blocker> found = blockers(tally, false);
  // Many callbacks may have had a small part each.
  if (found.empty()) {
    const WeightedStack heaviest = tally.stacks().front();
    found.push_back({*std::ranges::find(*heaviest.stack, Origin::kOwn, &Frame::origin),
                     seconds(heaviest.weight) / seconds(tally.whole())});
  }
  for (const Blocker& blocker : found) {
    Place& place = places_[file_and_line(blocker.frame)];
    place.function = blocker.frame.function->name;
    if (blocker.call) place.call = blocker.call->name;
    if (tally.whole() > place.longest) std::tie(place.longest, place.share) = std::pair(tally.whole(), blocker.share);
    ++place.times;
  }
}

std::string Gate::verdict() const {
  const std::string limit = wording::duration(seconds(threshold_));
  const std::string but = allowed_blocks_ > 0 ? ", other than " + wording::count(allowed_blocks_, "allowed block") : "";
  if (!has_failed() && was_blind()) {
    return fmt::format(
        "a loop was blocked for {} or more, and its stacks could not be taken: the program has taken SIGURG, has no "
        "/proc, or may not call process_vm_readv",
        limit);
  }
  if (!has_failed()) return fmt::format("the program's own code blocked no loop for {} or more{}", limit, but);
  std::vector<std::pair<std::string, Place>> places(places_.begin(), places_.end());
  std::ranges::stable_sort(places, std::greater{}, [](const auto& it) { return it.second.longest; });
  std::string text = fmt::format("the program's own code blocked a loop for {} or more at {}{}:\n", limit,
                                 wording::count(places.size(), "place"), but);
  for (const auto& [where, place] : places) {
    std::vector<std::string> parts;
    if (!place.function.empty()) parts.push_back(wording::printable(place.function));
    if (!place.call.empty()) parts.push_back("in " + wording::printable(place.call));
    parts.push_back((place.times > 1 ? wording::grouped(place.times) + " blocks of up to " : "a block of ") +
                    wording::duration(seconds(place.longest)));
    if (place.share < 0.75) parts.push_back("of which it took " + wording::percent(place.share));
    text += fmt::format("{}: {}\n", where, fmt::join(parts, ", "));
  }
  return text + "To accept one, name its function or file with --allow.";
}

}  // namespace loopscope
