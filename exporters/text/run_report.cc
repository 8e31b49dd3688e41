#include "exporters/text/run_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "exporters/text/busy_page.h"
#include "exporters/text/incident_text.h"
#include "wording/phrases.h"

namespace loopscope::text {
namespace {

using namespace wording;

constexpr std::size_t kLoopsInFull = 4;
constexpr int kFindingsShown = 5;

std::string bar(double share) {
  constexpr int kWidth = 20;
  std::string cells;
  for (auto left = std::lround(std::clamp(share, 0.0, 1.0) * kWidth); left > 0; --left) cells += "█";
  return cells;
}

std::string phase_table(const v1::Loop& loop) {
  if (loop.phases().empty()) return "  Phases cannot be recorded on this libuv.\n";
  std::string table = fmt::format("  {:<13}{:>9}{:>7}{:>12}\n", "phase", "busy", "share", "callbacks");
  for (const auto& phase : loop.phases()) {
    const double share = loop.busy_seconds() > 0 ? phase.busy_seconds() / loop.busy_seconds() : 0;
    const std::string callbacks = phase.has_callback_duration() ? grouped(phase.callback_duration().count()) : "";
    std::string row = fmt::format("  {:<13}{:>9}{:>6.0f}%{:>12}  {}", phase.phase(), duration(phase.busy_seconds()),
                                  share * 100, callbacks, bar(share));
    table += row.erase(row.find_last_not_of(' ') + 1) + '\n';
  }
  return table;
}

std::string queue_peaks(const v1::Loop& loop) {
  std::vector<std::string> peaks;
  for (const auto& queue : loop.queues()) {
    if (queue.highest_peak() > 0) peaks.push_back(queue.queue() + " " + grouped(queue.highest_peak()));
  }
  return fmt::format("  queue peaks  {}\n", peaks.empty() ? "none" : fmt::to_string(fmt::join(peaks, ", ")));
}

std::string queue_waits(const v1::Loop& loop) {
  std::vector<std::string> means;
  for (const auto& wait : loop.queue_waits()) {
    if (wait.count() > 0)
      means.push_back(wait.queue() + " " + duration(wait.sum_seconds() / static_cast<double>(wait.count())));
  }
  return means.empty() ? "" : fmt::format("  mean waits   {}\n", fmt::join(means, ", "));
}

std::string mean_line(std::string_view title, const v1::Histogram& histogram, std::string_view noun,
                      std::string_view measure) {
  if (histogram.count() == 0) return "";
  return fmt::format("  {:<13}{}, mean {} {}\n", title, count(histogram.count(), noun), measure,
                     duration(histogram.sum_seconds() / static_cast<double>(histogram.count())));
}

std::string loop_section(const v1::Loop& loop) {
  return fmt::format("{} ({})\n  utilization  {:.1f}%: busy {}, idle {}, {}\n", loop_label(loop), runtime_phrase(loop),
                     loop.utilization() * 100, duration(loop.busy_seconds()), duration(loop.idle_seconds()),
                     count(loop.iterations(), "iteration")) +
         queue_peaks(loop) + queue_waits(loop) + mean_line("timers", loop.timer_lateness(), "firing", "lateness") +
         mean_line("thread pool", loop.thread_pool_wait(), "job", "wait") +
         mean_line("gc", loop.gc_duration(), "pause", "length") +
         (loop.has_heap() ? fmt::format("  heap         {}\n", heap_phrase(loop.heap())) : "") + phase_table(loop) +
         '\n';
}

std::string loop_sections(const v1::RunReport& report) {
  std::vector<const v1::Loop*> loops;
  for (const auto& loop : report.loops()) loops.push_back(&loop);
  if (loops.size() > kLoopsInFull) {
    std::ranges::stable_sort(loops, std::greater{}, &v1::Loop::busy_seconds);
    loops.resize(kLoopsInFull);
  }
  std::string text;
  for (const v1::Loop* loop : loops) text += loop_section(*loop);
  const std::size_t others = static_cast<std::size_t>(report.loops_size()) - loops.size() + report.omitted_loops();
  return others == 0 ? text : text + fmt::format("And {}, less busy; see --json.\n\n", count(others, "more loop"));
}

std::string incidents_section(const v1::RunReport& report) {
  if (report.incidents().empty()) return "Stalls: none.\n";
  const auto of_kind = [&](const char* kind) {
    return static_cast<std::uint64_t>(std::ranges::count(report.incidents(), kind, &v1::Incident::kind));
  };
  const auto also = [&](const char* kind, const char* title) {
    return of_kind(kind) == 0 ? "" : fmt::format("; {}: {}", title, grouped(of_kind(kind)));
  };
  const std::uint64_t stalls = of_kind("stall");
  std::string text = fmt::format("Stalls: {}{}{}, longest first.\n",
                                 stalls == 0 ? "none" : grouped(stalls + report.omitted_incidents()),
                                 also("thread_pool", "thread-pool backlogs"), also("memory", "out of memory"));
  // Repeats of one culprit would push the others off the screen.
  std::map<std::string, std::uint64_t> repeats;
  for (const v1::Incident& incident : report.incidents()) ++repeats[incident.group()];
  int shown = 0;
  for (const v1::Incident& incident : report.incidents()) {
    const std::uint64_t times = std::exchange(repeats[incident.group()], 0);
    if (times == 0 || (++shown > kFindingsShown && incident.cause() != "out_of_memory")) continue;
    text += fmt::format("  {}: {}\n", loop_label(incident), incident.summary());
    if (times > 1) text += fmt::format("    It happened {} times.\n", grouped(times));
    if (incident.has_request()) text += fmt::format("    It was serving {}.\n", request_phrase(incident.request()));
    for (const std::string& frame : top_frames(incident, 6)) text += "      at " + frame + '\n';
    text += "    " + incident.advice() + '\n';
  }
  return text;
}

std::string late_timers_section(const v1::RunReport& report) {
  if (report.late_timers().empty()) {
    const bool measured = std::ranges::any_of(report.loops(), &v1::Loop::has_timer_lateness);
    return measured ? "Late timers: none.\n" : "Late timers: not recorded.\n";
  }
  std::string text = "Late timers, worst first:\n";
  std::set<std::string> shown;
  for (const v1::Timer& timer : report.late_timers()) {
    const v1::Work& obstacle = timer.delayed_by();
    const std::string kind =
        fmt::format("{} {} {} {} {} {}:{}", loop_label(timer), place(timer.callback()), timer.delay_seconds(),
                    obstacle.kind(), obstacle.phase(), obstacle.file(), obstacle.line());
    if (shown.size() == kFindingsShown || !shown.insert(kind).second) continue;
    text += fmt::format("  {}: {}.\n", loop_label(timer), timer_sentence(timer));
    if (timer.has_callback()) text += fmt::format("    The timer is {}.\n", place(timer.callback()));
  }
  return text;
}

}  // namespace

std::string run_report(const v1::RunReport& report) {
  return "\nloopscope report\n\n" + loop_sections(report) + busy_section(report.profile()) + incidents_section(report) +
         late_timers_section(report);
}

}  // namespace loopscope::text
