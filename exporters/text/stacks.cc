#include "exporters/text/stacks.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <vector>

#include "wording/phrases.h"

namespace loopscope::text {
namespace {

using namespace wording;

constexpr std::size_t kFunctionsShown = 12;

using Stacks = google::protobuf::RepeatedPtrField<v1::Stack>;

std::string folded_name(std::string name) {
  std::ranges::replace(name, ';', ',');
  return name;
}

std::string fold(const std::string& prefix, const Stacks& stacks, const char* rest, double rest_seconds) {
  std::map<std::string, double> lines;
  for (const v1::Stack& stack : stacks) {
    std::vector<std::string> names;
    for (const v1::Frame& frame : stack.frames()) names.push_back(folded_name(place(frame)));
    if (names.empty()) names.emplace_back(rest);
    lines[fmt::to_string(fmt::join(names.rbegin(), names.rend(), ";"))] += stack.seconds();
  }
  if (rest_seconds >= 0.001) lines[rest] = rest_seconds;
  std::string text;
  for (const auto& [frames, seconds] : lines)
    text += fmt::format("{}{} {}\n", prefix, frames, std::max(std::llround(seconds * 1000), 1LL));
  return text;
}

struct Share {
  double own = 0;
  double with_callees = 0;
  std::map<std::string, double> places;
};

std::map<std::string, Share> shares_by_function(const v1::Profile& profile) {
  std::map<std::string, Share> shares;
  for (const v1::Stack& stack : profile.stacks()) {
    std::set<std::string> seen;
    for (const v1::Frame& frame : stack.frames()) {
      Share& share = shares[function_key(frame)];
      if (seen.empty()) share.own += stack.seconds();
      if (!seen.insert(function_key(frame)).second) continue;
      share.with_callees += stack.seconds();
      share.places[place(frame)] += stack.seconds();
    }
  }
  return shares;
}

std::string function_table(const v1::Profile& profile) {
  std::vector<Share> shares;
  for (auto& [key, share] : shares_by_function(profile)) shares.push_back(std::move(share));
  if (const double rest = without_stack(profile); rest >= 0.001) shares.push_back({rest, rest, {{kNoFunction, rest}}});
  std::ranges::stable_sort(shares, std::greater{},
                           [](const Share& share) { return std::pair(share.own, share.with_callees); });
  shares.resize(std::min(shares.size(), kFunctionsShown));
  std::string table = "  ITSELF  WITH CALLEES  FUNCTION\n";
  for (const Share& share : shares) {
    const auto busiest = std::ranges::max_element(share.places, {}, [](const auto& entry) { return entry.second; });
    table += fmt::format("  {:>6}  {:>12}  {}\n", percent(share.own, profile.seconds()),
                         percent(share.with_callees, profile.seconds()), busiest->first);
  }
  return table;
}

}  // namespace

double without_stack(const v1::Profile& profile) {
  double rest = profile.seconds();
  for (const v1::Stack& stack : profile.stacks()) rest -= stack.seconds();
  return rest;
}

std::string folded(const v1::Incident& incident) {
  return fold("", incident.stacks(), "(no stack was kept)", incident.other_stacks_seconds());
}

std::string folded(const v1::ProfileReport& report) {
  std::string text;
  for (const v1::Profile& profile : report.profiles()) {
    text += fold(folded_name(loop_label(profile)) + ";", profile.stacks(), kNoFunction, without_stack(profile));
  }
  return text;
}

std::string folded(const v1::BusyProfile& profile) {
  std::map<std::string, Stacks> by_root;
  for (const v1::LabelledStacks& each : profile.stacks()) {
    const std::string route = each.route().empty() ? "" : folded_name(route_phrase(each)) + ';';
    by_root[folded_name(loop_label(each)) + ';' + route].MergeFrom(each.stacks());
  }
  std::string text;
  for (const auto& [root, stacks] : by_root) text += fold(root, stacks, kNoFunction, 0);
  return text;
}

std::string summary(const v1::Profile& profile) {
  const std::string length = duration(profile.duration_seconds());
  const std::string busy = profile.has_utilization()
                               ? fmt::format("The loop was busy for {} of {}", percent(profile.utilization()), length)
                               : "The loop was sampled for up to " + length;
  const std::string samples = count(profile.samples(), "sample");
  if (!profile.has_culprit()) return fmt::format("{}, and no one function stands out in its {}.", busy, samples);
  const double share = shares_by_function(profile)[function_key(profile.culprit())].with_callees;
  return fmt::format("{}, and {} was in {} of its {}.", busy, place(profile.culprit()),
                     percent(share, profile.seconds()), samples);
}

std::string profile_page(const v1::ProfileReport& report) {
  std::string page;
  for (const v1::Profile& profile : report.profiles()) {
    page += fmt::format("{}{}: {}\n{}", page.empty() ? "" : "\n", loop_label(profile), profile.summary(),
                        function_table(profile));
  }
  return page;
}

}  // namespace loopscope::text
