#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "exporters/text/incident_text.h"
#include "wording/phrases.h"

namespace loopscope::text {
namespace {

using namespace wording;

constexpr int kStacksShown = 3;
constexpr int kFramesShown = 12;

std::string local_time(const google::protobuf::Timestamp& time) {
  return fmt::format("{:%F %T}", fmt::localtime(time.seconds()));
}

std::string group_total(const v1::Incident& incident) {
  return (incident.group_total_is_partial() ? "over " : "") + duration(incident.group_total_seconds());
}

std::string evidence_section(const v1::Incident& incident) {
  const v1::Evidence& evidence = incident.evidence();
  std::string section;
  const auto row = [&](std::string_view title, const std::string& value) {
    if (!value.empty()) section += fmt::format("  {:<20}{}\n", title, value);
  };
  if (evidence.has_on_cpu_seconds()) {
    row("on the CPU", duration(evidence.on_cpu_seconds()));
    row("asleep", duration(evidence.asleep_seconds()) +
                      (evidence.system_call().empty() ? "" : ", in " + printable(evidence.system_call())));
    row("waiting for a core", duration(evidence.waiting_for_core_seconds()));
    if (evidence.stopped_seconds() > 0) row("stopped", duration(evidence.stopped_seconds()));
  }
  if (evidence.has_gc_seconds()) row("in GC", duration(evidence.gc_seconds()));
  if (evidence.has_longest_wait_seconds()) row("longest wait", duration(evidence.longest_wait_seconds()));
  if (evidence.has_thread_pool_size()) row("threads", grouped(evidence.thread_pool_size()));
  for (const v1::Jobs& jobs : evidence.jobs()) row(printable(jobs.kind()) + " ", jobs_phrase(jobs));
  if (evidence.has_heap()) row("heap", heap_phrase(evidence.heap()));
  row("V8's reason", printable(incident.ending().abort_reason()));
  if (incident.has_callbacks()) row("callbacks", grouped(incident.callbacks()));
  std::vector<std::string> parts;
  for (const auto& [phase, seconds] : std::map(incident.phase_seconds().begin(), incident.phase_seconds().end())) {
    if (seconds >= 0.001) parts.push_back(printable(phase) + " " + duration(seconds));
  }
  row("phases", fmt::to_string(fmt::join(parts, ", ")));
  parts.clear();
  for (const auto& [queue, depth] : std::map(evidence.queue_depths().begin(), evidence.queue_depths().end())) {
    if (depth > 0) parts.push_back(printable(queue) + " " + grouped(depth));
  }
  row("queues", fmt::to_string(fmt::join(parts, ", ")));
  return "\nEvidence\n" + section;
}

std::string hours_section(const v1::Incident& incident) {
  constexpr int kHoursShown = 12;
  if (incident.group_hours_size() < 2) return "";
  std::string section = "\nRepeats by the hour, the latest last\n";
  for (int i = std::max(incident.group_hours_size() - kHoursShown, 0); i < incident.group_hours_size(); ++i) {
    const v1::GroupHour& hour = incident.group_hours(i);
    section += fmt::format("  {}  {:>7}  {:>11}\n", local_minute(hour.start_time()), grouped(hour.count()),
                           duration(hour.total_seconds()));
  }
  return section;
}

std::string blame_section(const v1::Incident& incident) {
  if (incident.blame_size() < 2) return "";
  return (incident.kind() == "thread_pool" ? "\nSubmitters\n" : "\nBlockers\n") + blame_rows(incident, "  ");
}

std::string stacks_section(const v1::Incident& incident) {
  double all = incident.other_stacks_seconds();
  for (const v1::Stack& stack : incident.stacks()) all += stack.seconds();
  std::string section;
  for (int i = 0; i < std::min(incident.stacks_size(), kStacksShown); ++i) {
    const v1::Stack& stack = incident.stacks(i);
    section += fmt::format("\nStack, {:.0f}% of the time ({})\n  {}\n", stack.seconds() / all * 100,
                           count(stack.samples(), "sample"),
                           fmt::join(top_frames(stack, incident.culprit(), kFramesShown), "\n  "));
  }
  return section;
}

std::string neighbours_section(const v1::Incident& incident) {
  std::string section = incident.late_timers().empty() ? "" : "\nTimers that it made late\n";
  for (v1::Timer timer : incident.late_timers()) {
    timer.clear_delayed_by();
    section +=
        fmt::format("  {}{}\n", timer_sentence(timer), timer.has_callback() ? ": " + place(timer.callback()) : "");
  }
  if (!incident.events_before().empty()) section += "\nJust before\n";
  for (const v1::Event& event : incident.events_before()) {
    section += fmt::format("  {}  {}\n", local_time(event.start_time()), callback_phrase(event.work()));
  }
  return section;
}

}  // namespace

std::string blame_rows(const v1::Incident& incident, std::string_view indent) {
  std::string rows;
  for (const v1::Blame& blame : incident.blame()) {
    rows += fmt::format("{}{:>4} {:>8}  {:<13}  {}{}{}\n", indent, percent(blame.share()), duration(blame.seconds()),
                        printable(blame.cause()), place(blame.culprit()),
                        blame.call().empty() ? "" : ", in " + printable(blame.call()),
                        blame.has_request() ? ", for " + request_phrase(blame.request()) : "");
  }
  return rows;
}

std::string incident_page(const v1::Incident& incident) {
  std::string page = fmt::format("{}\n{}\n\n", incident.summary(), incident.advice());
  const auto row = [&](std::string_view title, const std::string& value) {
    if (!value.empty()) page += fmt::format("{:<12}{}\n", title, value);
  };
  row("incident",
      printable(fmt::format("{} ({}, {}, {})", incident.id(), incident.kind(), incident.cause(), incident.state())));
  row("started", local_time(incident.start_time()));
  row("loop", fmt::format("{}, pid {} on {}", loop_label(incident), incident.pid(), printable(incident.host())));
  row("version", printable(incident.service_version()));
  if (incident.has_request()) row("request", request_phrase(incident.request()));
  row("traceparent", printable(incident.request().traceparent()));
  if (incident.repeats() > 1) {
    row("repeats", fmt::format("{} with this {}, {} in all, the longest {}", count(incident.repeats(), "incident"),
                               incident.has_culprit() ? "blocker" : "cause", group_total(incident),
                               duration(incident.group_longest_seconds())));
  }
  return page + blame_section(incident) + evidence_section(incident) + stacks_section(incident) +
         neighbours_section(incident) + hours_section(incident);
}

std::string incident_table(const v1::ListIncidentsResponse& list) {
  std::size_t width = 4;
  for (const v1::Incident& incident : list.incidents()) width = std::max(width, loop_label(incident).size());
  constexpr std::string_view kRow = "{:<12}  {:<19}  {:<{}}  {:>10}  {:<12}  {:>7}  {:>11}  {:>10}  {:<20}  {}\n";
  std::string table = fmt::format(kRow, "ID", "STARTED", "LOOP", width, "LASTED", "STATE", "REPEATS", "TOTAL",
                                  "LONGEST", "CAUSE", "CULPRIT");
  for (v1::Incident incident : list.incidents()) {
    // The row may be for the group of a lesser blocker.
    if (const auto own = std::ranges::find(incident.blame(), incident.group(), &v1::Blame::group);
        own != incident.blame().end()) {
      incident.set_cause(own->cause());
      *incident.mutable_culprit() = own->culprit();
    }
    table += fmt::format(kRow, printable(incident.id()), local_time(incident.start_time()), loop_label(incident), width,
                         duration(incident.duration_seconds()), printable(incident.state()),
                         grouped(incident.repeats()), group_total(incident), duration(incident.group_longest_seconds()),
                         cause_word(incident), incident.has_culprit() ? place(incident.culprit()) : "-");
  }
  return table;
}

}  // namespace loopscope::text
