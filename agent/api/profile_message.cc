#include "agent/api/profile_message.h"

#include <fmt/format.h>

#include "agent/api/messages.h"
#include "wording/wording.h"

namespace loopscope {
namespace {

using std::chrono::minutes;

constexpr std::size_t kMostOfAList = 1000;

/// The same in the next release, where its line may be another.
using FunctionName = std::tuple<std::string, std::string, std::uint32_t>;
FunctionName name_across_releases(const std::string& name, const std::string& file, std::uint32_t definition_line) {
  return {name, file, name.empty() ? definition_line : 0};
}

struct Ranked {
  Nanos time;
  Nanos itself;
  const Frame* frame;
};

v1::FunctionTime function_time(const Ranked& ranked) {
  v1::FunctionTime entry;
  entry.set_function(ranked.frame->function->name);
  entry.set_file(ranked.frame->function->file);
  entry.set_line(ranked.frame->line);
  entry.set_seconds(seconds(ranked.time));
  entry.set_self_seconds(seconds(ranked.itself));
  *entry.mutable_frame() = to_message(*ranked.frame);
  return entry;
}

v1::RouteTime route_time(const Route& route, const BusySummary::Time& time) {
  v1::RouteTime entry;
  entry.set_method(route.method);
  entry.set_route(route.pattern);
  entry.set_seconds(seconds(time.whole));
  entry.set_stalled_seconds(seconds(time.stalled));
  return entry;
}

void add_heaviest(std::vector<Ranked> all, google::protobuf::RepeatedPtrField<v1::FunctionTime>& list) {
  std::ranges::sort(all, std::greater{}, [](const Ranked& it) {
    return std::tie(it.time, it.itself, it.frame->function->name, it.frame->function->file, it.frame->line);
  });
  for (const Ranked& ranked : std::span(all).first(std::min(all.size(), kMostOfAList)))
    *list.Add() = function_time(ranked);
}

std::string sentence_of(const v1::BusyProfile& profile) {
  if (profile.seconds() == 0) return "No busy time was sampled.";
  const auto share = [&](double part) { return wording::percent(part, profile.seconds()); };
  std::string sentence = fmt::format("Of {} of busy time, {} was in stalls", wording::duration(profile.seconds()),
                                     share(profile.stalled_seconds()));
  if (profile.routes().empty()) return sentence + '.';
  const v1::RouteTime& heaviest = profile.routes(0);
  return fmt::format("{}, and {} went to {}.", sentence, share(heaviest.seconds()),
                     wording::printable(heaviest.method() + ' ' + heaviest.route()));
}

WallTime time_of(const google::protobuf::Timestamp& untrusted) {
  constexpr std::int64_t kLatest = 7'000'000'000;
  return WallTime{std::chrono::seconds{std::clamp<std::int64_t>(untrusted.seconds(), 0, kLatest)}};
}

ProfileQuery query_of(const v1::GetProfileRequest& request, WallTime since, WallTime until) {
  if (until < since) throw std::invalid_argument("the span ends before it begins");
  const auto first = std::chrono::floor<minutes>(since);
  return {first,
          std::max(std::chrono::ceil<minutes>(until), first + 1min),
          {request.service_name(), request.loop()},
          request.route()};
}

void compare(v1::BusyProfile& profile, const BusySummary& earlier, double scale) {
  for (v1::RouteTime& route : *profile.mutable_routes()) {
    const auto found = earlier.routes.find({route.method(), route.route()});
    route.set_earlier_seconds(found != earlier.routes.end() ? seconds(found->second.whole) * scale : 0);
  }
  std::map<FunctionName, Nanos> before;
  for (const auto& [function, time] : earlier.functions)
    before[name_across_releases(function->name, function->file, function->definition_line)] += time.with_callees;
  std::map<FunctionName, double> now;
  const auto name_of_entry = [](const v1::FunctionTime& it) {
    return name_across_releases(it.function(), it.file(), it.frame().definition_line());
  };
  for (const v1::FunctionTime& entry : profile.functions()) now[name_of_entry(entry)] += entry.seconds();
  // Functions of one name in one file share what that name had.
  for (v1::FunctionTime& entry : *profile.mutable_functions()) {
    const FunctionName name = name_of_entry(entry);
    entry.set_earlier_seconds(now[name] > 0 ? seconds(before[name]) * scale * entry.seconds() / now[name] : 0);
  }
}

}  // namespace

v1::BusyProfile to_message(const BusySummary& summary, WallTime start, WallTime end) {
  v1::BusyProfile profile;
  *profile.mutable_start_time() = to_message(start);
  *profile.mutable_end_time() = to_message(end);
  profile.set_seconds(seconds(summary.total.whole));
  profile.set_stalled_seconds(seconds(summary.total.stalled));
  profile.set_seconds_without_stack(seconds(summary.without_stack));
  profile.set_samples(static_cast<std::uint32_t>(summary.samples));
  for (std::size_t phase = 0; phase < kPhases; ++phase) {
    if (summary.phases[phase] > 0ns)
      (*profile.mutable_phase_seconds())[name_of(static_cast<Phase>(phase))] = seconds(summary.phases[phase]);
  }

  std::vector<std::pair<Route, BusySummary::Time>> routes(summary.routes.begin(), summary.routes.end());
  std::ranges::stable_sort(routes, std::greater{}, [](const auto& entry) { return entry.second.whole; });
  for (const auto& [route, time] : std::span(routes).first(std::min(routes.size(), kMostOfAList)))
    *profile.add_routes() = route_time(route, time);

  std::vector<Ranked> functions;
  std::vector<Ranked> lines;
  for (const auto& [function, time] : summary.functions) {
    const auto heaviest =
        std::ranges::max_element(time.lines, {}, [](const auto& it) { return it.second.with_callees; });
    functions.push_back({time.with_callees, time.itself, &heaviest->second.frame});
    for (const auto& [position, line] : time.lines) {
      if (line.answerable > 0ns) lines.push_back({line.answerable, {}, &line.frame});
    }
  }
  add_heaviest(std::move(functions), *profile.mutable_functions());
  add_heaviest(std::move(lines), *profile.mutable_lines());
  profile.set_summary(sentence_of(profile));
  return profile;
}

v1::RecentWork to_message(const RecentWork::Heaviest& heaviest) {
  v1::RecentWork message;
  message.set_seconds(seconds(heaviest.whole));
  message.set_samples(heaviest.samples);
  if (!heaviest.route.pattern.empty()) *message.mutable_route() = route_time(heaviest.route, heaviest.of_route);
  if (heaviest.line.function)
    *message.mutable_function() = function_time({heaviest.of_function, heaviest.of_function_itself, &heaviest.line});
  return message;
}

void add_stacks(const BusyStacks& stacks, v1::BusyProfile& profile) {
  for (const auto& [labels, by_stack] : stacks.all()) {
    v1::LabelledStacks& message = *profile.add_stacks();
    message.set_service_name(labels.service_name);
    message.set_service_version(labels.service_version);
    message.set_host(labels.host);
    if (labels.resource) message.mutable_resource()->insert(labels.resource->begin(), labels.resource->end());
    message.set_process(labels.slot.process);
    message.set_loop(labels.slot.loop_name());
    message.set_method(labels.route.method);
    message.set_route(labels.route.pattern);
    if (labels.phase) message.set_phase(name_of(*labels.phase));
    message.set_in_stall(labels.is_in_stall);
    for (const auto& [stack, seen] : by_stack) *message.add_stacks() = to_message(seen);
  }
}

v1::BusyProfile read_profile(ProfileDatabase& database, const v1::GetProfileRequest& request) {
  const WallTime now = std::chrono::system_clock::now();
  const WallTime until = request.has_until() ? time_of(request.until()) : now;
  ProfileQuery query = query_of(request, request.has_since() ? time_of(request.since()) : until - 15min, until);
  query.with_stacks = request.with_stacks();
  const auto end_of = [now](const ProfileQuery& it) { return std::clamp<WallTime>(now, it.since + 1s, it.until); };
  const BusySummary summary = database.read(query);
  v1::BusyProfile profile = to_message(summary, query.since, end_of(query));
  if (request.with_stacks()) add_stacks(summary.stacks, profile);
  if (const auto extent = database.extent()) {
    *profile.mutable_first_stored_minute() = to_message(extent->first);
    *profile.mutable_last_stored_minute() = to_message(extent->second);
  }
  if (!request.has_against_since()) return profile;

  const WallTime start = std::chrono::floor<minutes>(time_of(request.against_since()));
  const WallTime end =
      request.has_against_until() ? time_of(request.against_until()) : start + (query.until - query.since);
  ProfileQuery against = query_of(request, start, end);
  if (against.since >= query.since)
    throw std::invalid_argument("the span to compare with must begin in an earlier minute");
  against.with_stacks = false;
  against.until = std::min(against.until, query.since);
  const BusySummary earlier = database.read(against);
  *profile.mutable_against() = to_message(earlier, against.since, against.until);
  compare(profile, earlier, seconds(end_of(query) - query.since) / seconds(against.until - against.since));
  return profile;
}

}  // namespace loopscope
