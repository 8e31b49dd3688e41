#include "exporters/text/busy_page.h"

#include <fmt/format.h>

#include <algorithm>

#include "wording/phrases.h"

namespace loopscope::text {
namespace {

using namespace wording;

constexpr std::size_t kRowsShown = 12;
constexpr std::size_t kRowsInAReport = 3;
constexpr double kSamplesASecond = 19;

std::string name_of_row(const v1::RouteTime& route) { return route_phrase(route); }
std::string name_of_row(const v1::FunctionTime& function) { return place(function.frame()); }

/// The first few, by a key that is largest for the first.
template <class Entry>
std::vector<const Entry*> first_by(const google::protobuf::RepeatedPtrField<Entry>& all, std::size_t most, auto key) {
  std::vector<const Entry*> rows;
  for (const Entry& entry : all) rows.push_back(&entry);
  std::ranges::stable_sort(rows, std::greater{}, [&](const Entry* entry) { return std::invoke(key, *entry); });
  rows.resize(std::min(rows.size(), most));
  return rows;
}

std::string time_row(double seconds, double whole, const std::string& more, const std::string& name) {
  return fmt::format("  {:>10}  {:>5}  {}{}\n", duration(seconds), percent(seconds, whole), more, name);
}

std::string route_table(const v1::BusyProfile& profile) {
  if (profile.routes().empty()) return "";
  std::string table = "\n        TIME  SHARE  IN STALLS  ROUTE\n";
  for (const v1::RouteTime* route : first_by(profile.routes(), kRowsShown, &v1::RouteTime::seconds)) {
    table += time_row(route->seconds(), profile.seconds(),
                      fmt::format("{:>9}  ", percent(route->stalled_seconds(), route->seconds())), name_of_row(*route));
  }
  double rest = profile.seconds();
  for (const v1::RouteTime& route : profile.routes()) rest -= route.seconds();
  return rest < 0.001 ? table : table + time_row(rest, profile.seconds(), std::string(11, ' '), "(no route)");
}

std::string function_table(const v1::BusyProfile& profile) {
  // A framework's frames are in most stacks, and say nothing unless they take time themselves.
  const auto interest = [](const v1::FunctionTime& it) {
    return it.frame().is_own() && !it.frame().passes_on() ? it.seconds() : it.self_seconds();
  };
  std::string table = "\n        TIME  SHARE  ITSELF  FUNCTION\n";
  std::vector<const v1::FunctionTime*> rows = first_by(profile.functions(), kRowsShown, interest);
  std::erase_if(rows, [&](const v1::FunctionTime* it) { return interest(*it) == 0; });
  std::ranges::stable_sort(rows, std::greater{}, &v1::FunctionTime::seconds);
  for (const v1::FunctionTime* function : rows) {
    table +=
        time_row(function->seconds(), profile.seconds(),
                 fmt::format("{:>6}  ", percent(function->self_seconds(), profile.seconds())), name_of_row(*function));
  }
  const double rest = profile.seconds_without_stack();
  return rest < 0.001 ? table : table + time_row(rest, profile.seconds(), std::string(8, ' '), kNoFunction);
}

template <class Entry>
std::string heaviest(const google::protobuf::RepeatedPtrField<Entry>& all, std::size_t most, double whole) {
  std::string rows;
  for (const Entry* entry : first_by(all, most, &Entry::seconds))
    rows += time_row(entry->seconds(), whole, "", name_of_row(*entry));
  return rows;
}

template <class Entry>
std::string growth_table(const google::protobuf::RepeatedPtrField<Entry>& all, const char* title, auto is_shown) {
  const auto growth = [&](const Entry& it) {
    // Less than twice what chance gives between two counts of samples is no growth.
    const double more = it.seconds() - it.earlier_seconds();
    return is_shown(it) && more * more > 4 * (it.seconds() + it.earlier_seconds()) / kSamplesASecond ? more : 0.0;
  };
  std::string rows;
  for (const Entry* entry : first_by(all, kRowsShown, growth)) {
    if (growth(*entry) < 0.001) break;
    rows += fmt::format("  {:>11}  {:>10}  {:>10}  {}\n", '+' + duration(growth(*entry)),
                        entry->earlier_seconds() > 0 ? duration(entry->earlier_seconds()) : "none",
                        duration(entry->seconds()), name_of_row(*entry));
  }
  return rows.empty() ? "" : fmt::format("\n       CHANGE     EARLIER         NOW  {}\n{}", title, rows);
}

std::string comparison(const v1::BusyProfile& profile) {
  const v1::BusyProfile& earlier = profile.against();
  std::string heading =
      fmt::format("\nAgainst {}: {}\n", local_span(earlier.start_time(), earlier.end_time()), earlier.summary());
  if (earlier.seconds() == 0) return heading;
  const std::string tables =
      growth_table(profile.routes(), "ROUTE", [](const v1::RouteTime&) { return true; }) +
      growth_table(profile.functions(), "FUNCTION", [](const v1::FunctionTime& it) {
        return (it.frame().is_own() && !it.frame().passes_on()) || it.self_seconds() * 2 > it.seconds();
      });
  return heading + (tables.empty() ? "Nothing has grown by more than sampling may vary.\n"
                                   : "What has grown, with the earlier time scaled to this span's length:\n" + tables);
}

}  // namespace

std::string busy_page(const v1::BusyProfile& profile) {
  std::string page = fmt::format("{}: {}\n", local_span(profile.start_time(), profile.end_time()), profile.summary());
  if (profile.seconds() == 0) return page;
  if (profile.has_against()) page += comparison(profile);
  if (profile.against().seconds() > 0) return page;
  const std::string lines = heaviest(profile.lines(), kRowsShown, profile.seconds());
  return page + route_table(profile) + function_table(profile) +
         (lines.empty() ? "" : "\n        TIME  SHARE  LINE\n" + lines) +
         fmt::format("\nFrom {}.\n", count(profile.samples(), "sample"));
}

std::string busy_section(const v1::BusyProfile& profile) {
  // Fewer would point at whatever they happened to meet.
  constexpr std::uint32_t kLeastSamples = 10;
  if (profile.samples() < kLeastSamples || profile.lines().empty()) return "";
  return fmt::format("Busy time, stalled or not, from {}:\n", count(profile.samples(), "sample")) +
         heaviest(profile.routes(), kRowsInAReport, profile.seconds()) +
         heaviest(profile.lines(), kRowsInAReport, profile.seconds()) + '\n';
}

}  // namespace loopscope::text
