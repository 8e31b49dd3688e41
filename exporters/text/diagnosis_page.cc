#include "exporters/text/diagnosis_page.h"

#include <fmt/format.h>

#include <set>

#include "exporters/text/incident_text.h"
#include "wording/phrases.h"

namespace loopscope::text {
namespace {

using namespace wording;

std::string condition(const v1::Loop& loop, const v1::RunReport& report) {
  constexpr double kIdleBelow = 0.05;
  if (!loop.attached()) return "ended meanwhile";
  if (loop.blocked_seconds() > 0) return "blocked for " + duration(loop.blocked_seconds());
  if (loop.state() == "outside") return "not running: its thread is outside uv_run";
  const auto incidents = std::ranges::count(report.incidents(), loop.loop(), &v1::Incident::loop);
  if (incidents > 0) return "running, with " + count(static_cast<std::uint64_t>(incidents), "incident");
  return loop.utilization() < kIdleBelow ? "idle" : "busy but healthy";
}

}  // namespace

std::string diagnosis_page(const v1::RunReport& report) {
  constexpr std::size_t kMostExplained = 4;
  const v1::Loop& first = report.loops(0);
  const bool has_probe = !first.phases().empty();
  std::string page = fmt::format("{} ({}), {} for {}\n", printable(first.service_name()), runtime_phrase(first),
                                 has_probe ? "as its agent saw it" : "seen from outside",
                                 duration(first.busy_seconds() + first.idle_seconds()));
  for (const v1::Loop& loop : report.loops())
    page += fmt::format("  {:<10} {:>4} busy  {}\n", loop.loop(), percent(loop.utilization()), condition(loop, report));

  // What is blocking a loop now comes before what has.
  std::vector<v1::Incident> incidents(report.incidents().begin(), report.incidents().end());
  std::ranges::stable_partition(incidents, [](const v1::Incident& it) { return it.state() == "open"; });
  std::set<std::string> groups;
  for (const v1::Incident& incident : incidents) {
    if (groups.insert(incident.group()).second && groups.size() <= kMostExplained)
      page += '\n' + incident_page(incident);
  }
  if (groups.size() > kMostExplained)
    page += fmt::format("\nAnd {}; see --json or --html.\n", count(groups.size() - kMostExplained, "more finding"));
  for (const v1::Gap& gap : first.gaps()) {
    if (!gap.fix().empty()) page += fmt::format("\nNot known: {}, because {}. {}\n", gap.what(), gap.why(), gap.fix());
  }
  return page;
}

}  // namespace loopscope::text
