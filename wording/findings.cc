#include "wording/findings.h"

#include <fmt/format.h>
#include <google/protobuf/util/time_util.h>

#include <algorithm>
#include <map>
#include <set>

#include "wording/phrases.h"

namespace loopscope::wording {
namespace {

constexpr int kIncidentsOfAFinding = 3;
// A timer is only slightly late below both of these: in seconds, and as a share of its delay.
constexpr double kSlightLateness = 0.05;
constexpr double kSlightShare = 0.02;
/// Any machine wakes a process this late now and then.
constexpr double kUsualOversleep = 0.01;

std::int64_t nanos_of(const google::protobuf::Timestamp& time) {
  return google::protobuf::util::TimeUtil::TimestampToNanoseconds(time);
}

/// Node sets some timers because the program asks it to, and those are the program's.
bool is_nodes_own(const v1::Timer& timer) {
  const std::string& file = timer.callback().file();
  return timer.callback().origin() == "runtime" && !file.empty() && file != "node:timers/promises" &&
         file != "node:internal/abort_controller";
}

bool is_slight(const v1::Timer& timer) {
  const double late = timer.lateness_seconds();
  return late < std::min(kSlightLateness, timer.delay_seconds() * kSlightShare) ||
         (timer.delayed_by().kind() == "wait" && late < kUsualOversleep);
}

bool is_of_no_interest(const v1::Timer& timer) { return is_nodes_own(timer) || is_slight(timer); }

/// Equal for the firings of one timer. Its delay may differ each time, but is all that tells apart those with no name.
std::string timer_key(const v1::Timer& timer) {
  return timer.has_callback() ? place(timer.callback()) : duration(timer.delay_seconds());
}

/// Equal for timers that were late for one reason. Two callbacks with no name may have nothing in common.
std::string obstacle_key(const v1::Timer& timer) {
  const v1::Work& obstacle = timer.delayed_by();
  const bool is_known = obstacle.kind() == "wait" || obstacle.kind() == "phase" || !place(obstacle).empty();
  return fmt::format("{:?} {} {} {:?} {:?} {}", timer.service_name(), obstacle.kind(), obstacle.phase(),
                     obstacle.function(), obstacle.file(),
                     !is_known ? timer_key(timer) : std::to_string(obstacle.function().empty() ? obstacle.line() : 0));
}

std::string finding_id(const v1::Incident& incident) {
  if (is_plain_startup(incident)) return std::string(kStartupFinding);
  return incident.group().empty() ? incident.id() : incident.group();
}

/// The stall that took the most of the time for which the timer was overdue, if stalls took half of that.
const v1::Incident* stall_behind(const v1::Timer& timer, const std::vector<const v1::Incident*>& stalls_of_its_loop) {
  const v1::Incident* longest = nullptr;
  double most = 0;
  double all = 0;
  for (const v1::Incident* stall : stalls_of_its_loop) {
    const double began = static_cast<double>(nanos_of(stall->start_time()) - nanos_of(timer.due_time())) / 1e9;
    const double overlap = std::min(began + stall->duration_seconds(), timer.lateness_seconds()) - std::max(began, 0.0);
    all += std::max(overlap, 0.0);
    if (overlap > most) std::tie(longest, most) = std::pair(stall, overlap);
  }
  return all * 2 >= timer.lateness_seconds() ? longest : nullptr;
}

/// Each once, worst first. An incident keeps some that the report's own list had no room for.
std::vector<const v1::Timer*> all_late_timers(const v1::RunReport& report) {
  std::vector<const v1::Timer*> timers;
  std::set<std::tuple<std::string, std::int64_t, double>> seen;
  const auto add = [&](const v1::Timer& timer) {
    if (seen.emplace(loop_label(timer), nanos_of(timer.due_time()), timer.lateness_seconds()).second)
      timers.push_back(&timer);
  };
  std::ranges::for_each(report.late_timers(), add);
  for (const v1::Incident& incident : report.incidents()) std::ranges::for_each(incident.late_timers(), add);
  std::ranges::stable_sort(timers, std::greater{}, &v1::Timer::lateness_seconds);
  return timers;
}

void add_incident(const v1::Incident& incident, v1::Finding& finding) {
  finding.set_id(finding_id(incident));
  finding.set_kind(std::string(is_plain_startup(incident) ? kStartupFinding : kIncidentFinding));
  finding.set_count(finding.count() + 1);
  finding.set_total_seconds(finding.total_seconds() + incident.duration_seconds());
  if (finding.incidents_size() < kIncidentsOfAFinding) {
    auto& timers = *(*finding.add_incidents() = incident).mutable_late_timers();
    timers.erase(std::remove_if(timers.begin(), timers.end(), &is_of_no_interest), timers.end());
  }
  v1::Occurrence& occurrence = *finding.add_occurrences();
  occurrence.set_service_name(incident.service_name());
  occurrence.set_process(incident.process());
  occurrence.set_loop(incident.loop());
  occurrence.set_id(incident.id());
  *occurrence.mutable_start_time() = incident.start_time();
  occurrence.set_duration_seconds(incident.duration_seconds());
  occurrence.set_state(incident.state());
  if (incident.has_request()) *occurrence.mutable_request() = incident.request();
}

/// A finding in the making.
struct Gathered {
  v1::Finding finding;
  std::map<std::string, v1::LateFirings*> by_timer;

  /// The worst must come first.
  void add(const v1::Timer& timer) {
    v1::LateFirings*& firings = by_timer[timer_key(timer)];
    if (firings == nullptr) *(firings = finding.add_late_timers())->mutable_worst() = timer;
    firings->set_count(firings->count() + 1);
    if (!finding.incidents().empty()) return;
    finding.set_kind(std::string(kTimerFinding));
    finding.set_count(finding.count() + 1);
    finding.set_total_seconds(finding.total_seconds() + timer.lateness_seconds());
  }
};

std::string repeats_sentence(const v1::Finding& finding, const v1::RunReport& report) {
  if (finding.count() < 2) return "";
  const bool is_of_timers = finding.kind() == kTimerFinding;
  const bool may_be_more = (is_of_timers ? report.omitted_late_timers() : report.omitted_incidents()) > 0;
  const std::string times = (may_be_more ? "at least " : "") + count(finding.count(), "time");
  if (is_of_timers) return fmt::format("A timer was late for this reason {}.", times);
  return fmt::format("It happened {}, for {} in all.", times, duration(finding.total_seconds()));
}

/// The least comes first. Running out of memory is the worst, however short.
std::tuple<int, double> rank_of(const v1::Finding& finding) {
  if (finding.kind() == kTimerFinding) return {2, -finding.late_timers(0).worst().lateness_seconds()};
  if (finding.kind() == kStartupFinding) return {3, 0};
  const bool is_fatal = std::ranges::count(finding.incidents(), "out_of_memory", &v1::Incident::cause) > 0;
  return {is_fatal ? 0 : 1, -finding.total_seconds()};
}

}  // namespace

v1::Findings findings_of(const v1::RunReport& report) {
  std::vector<const v1::Incident*> incidents;
  for (const v1::Incident& incident : report.incidents()) incidents.push_back(&incident);
  std::ranges::stable_sort(incidents, std::greater{}, &v1::Incident::duration_seconds);
  std::map<std::string, Gathered> gathered;
  std::map<std::string, std::vector<const v1::Incident*>> stalls;
  for (const v1::Incident* incident : incidents) {
    add_incident(*incident, gathered[finding_id(*incident)].finding);
    if (incident->kind() == "stall") stalls[loop_label(*incident)].push_back(incident);
  }
  for (const v1::Timer* timer : all_late_timers(report)) {
    if (is_of_no_interest(*timer)) continue;
    if (const v1::Incident* stall = stall_behind(*timer, stalls[loop_label(*timer)])) {
      gathered[finding_id(*stall)].add(*timer);
    } else if (!report.late_timers().empty()) {  // The report of one incident has no other findings.
      gathered[obstacle_key(*timer)].add(*timer);
    }
  }

  v1::Findings all;
  for (auto& [key, each] : gathered) *all.add_findings() = std::move(each.finding);
  std::ranges::stable_sort(*all.mutable_findings(), {}, &rank_of);
  int timer_findings = 0;
  for (v1::Finding& finding : *all.mutable_findings()) {
    if (finding.kind() == kTimerFinding) finding.set_id(fmt::format("timer-{}", ++timer_findings));
    finding.set_repeats(repeats_sentence(finding, report));
    std::ranges::sort(*finding.mutable_occurrences(), {}, [](const auto& it) { return nanos_of(it.start_time()); });
    for (v1::LateFirings& firings : *finding.mutable_late_timers())
      firings.set_summary(firings_sentence(firings.worst(), firings.count()));
  }
  if (report.omitted_incidents() > 0)
    all.add_left_out(fmt::format("Left out: {}.", count(report.omitted_incidents(), "shorter incident")));
  if (report.omitted_late_timers() > 0) {
    all.add_left_out(
        fmt::format("Only the worst {} of {} late firings of timers were examined, and the worst of each stall.",
                    report.late_timers_size(),
                    grouped(static_cast<std::uint64_t>(report.late_timers_size()) + report.omitted_late_timers())));
  }
  return all;
}

}  // namespace loopscope::wording
