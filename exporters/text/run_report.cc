#include "exporters/text/run_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "exporters/text/busy_page.h"
#include "exporters/text/incident_text.h"
#include "wording/findings.h"
#include "wording/phrases.h"

namespace loopscope::text {
namespace {

using namespace wording;

constexpr std::size_t kLoopsInFull = 4;
constexpr std::size_t kKindsOfJobs = 4;
constexpr int kFindingsShown = 5;
constexpr int kTimersOfAFinding = 3;

std::string bar(double share) {
  constexpr int kWidth = 20;
  std::string cells;
  for (auto left = std::lround(std::clamp(share, 0.0, 1.0) * kWidth); left > 0; --left) cells += "█";
  return cells;
}

std::string phase_table(const v1::Loop& loop) {
  // A loop with no probe has no queues either.
  if (loop.phases().empty()) return loop.queues().empty() ? "" : "  Phases cannot be recorded on this libuv.\n";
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

std::string pool_jobs(const v1::Loop& loop) {
  std::vector<v1::Jobs> jobs(loop.jobs().begin(), loop.jobs().end());
  std::ranges::stable_sort(jobs, std::greater{}, &v1::Jobs::thread_seconds);
  std::vector<std::string> kinds;
  for (const v1::Jobs& kind : jobs) {
    if (kinds.size() < kKindsOfJobs && kind.thread_seconds() >= 0.001)
      kinds.push_back(printable(kind.kind()) + " " + duration(kind.thread_seconds()));
  }
  return kinds.empty() ? "" : fmt::format("  pool's time  {}\n", fmt::join(kinds, ", "));
}

std::string loop_section(const v1::Loop& loop) {
  return fmt::format("{} ({})\n  utilization  {:.1f}%: busy {}, idle {}, {}\n", loop_label(loop), runtime_phrase(loop),
                     loop.utilization() * 100, duration(loop.busy_seconds()), duration(loop.idle_seconds()),
                     count(loop.iterations(), "iteration")) +
         queue_peaks(loop) + queue_waits(loop) + mean_line("timers", loop.timer_lateness(), "firing", "lateness") +
         mean_line("thread pool", loop.thread_pool_wait(), "job", "wait") + pool_jobs(loop) +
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

/// Those after the first `skipped`.
std::string timer_lines(const v1::Finding& finding, int skipped, std::string_view title) {
  std::string text;
  const int end = std::min(finding.late_timers_size(), skipped + kTimersOfAFinding);
  for (int i = skipped; i < end; ++i) text += fmt::format("      {}.\n", finding.late_timers(i).summary());
  if (const int more = finding.late_timers_size() - end; more > 0)
    text += fmt::format("      And {}.\n", count(static_cast<std::uint64_t>(more), "more timer"));
  return text.empty() ? "" : fmt::format("    {}\n{}", title, text);
}

std::string headline(const v1::Finding& finding, const std::string& loop, const std::string& sentence) {
  return fmt::format("  {}: {}\n", loop, sentence) +
         (finding.repeats().empty() ? "" : "    " + finding.repeats() + '\n');
}

std::string startup_entry(const v1::Finding& finding) {
  const v1::Incident& longest = finding.incidents(0);
  return headline(finding, loop_label(longest), longest.summary()) + timer_lines(finding, 0, "It made timers late:") +
         "    " + longest.advice() + '\n';
}

std::string incident_entry(const v1::Finding& finding) {
  const v1::Incident& longest = finding.incidents(0);
  std::string text = headline(finding, loop_label(longest), longest.summary());
  if (longest.has_request()) text += fmt::format("    It was serving {}.\n", request_phrase(longest.request()));
  for (const std::string& frame : top_frames(longest, 6)) text += "      at " + frame + '\n';
  if (longest.blame_size() > 1) text += "    Its time was shared:\n" + blame_rows(longest, "     ");
  return text + timer_lines(finding, 0, "It made timers late:") + "    " + longest.advice() + '\n';
}

std::string timer_entry(const v1::Finding& finding) {
  const v1::Timer& worst = finding.late_timers(0).worst();
  return headline(finding, loop_label(worst), timer_sentence(worst) + '.') +
         (worst.has_callback() ? fmt::format("    The timer is {}.\n", place(worst.callback())) : "") +
         timer_lines(finding, 1, "Others were late for the same reason:");
}

std::string entries(const v1::Findings& all, std::string_view kind, std::string (*entry)(const v1::Finding&)) {
  std::string text;
  int seen = 0;
  for (const v1::Finding& finding : all.findings()) {
    if (finding.kind() == kind && ++seen <= kFindingsShown) text += entry(finding);
  }
  if (seen <= kFindingsShown) return text;
  return text + fmt::format("  And {}; see --html or --json.\n",
                            count(static_cast<std::uint64_t>(seen - kFindingsShown), "lesser finding"));
}

std::string startup_section(const v1::Findings& all) {
  const std::string text = entries(all, kStartupFinding, &startup_entry);
  return text.empty() ? "" : "Start-up:\n" + text;
}

std::string incidents_section(const v1::RunReport& report, const v1::Findings& all) {
  const std::string text = entries(all, kIncidentFinding, &incident_entry);
  if (text.empty()) return report.incidents().empty() ? "Stalls: none.\n" : "Stalls: none besides start-up.\n";
  const auto of_kind = [&](const char* kind) {
    return static_cast<std::uint64_t>(std::ranges::count_if(
        report.incidents(), [&](const v1::Incident& it) { return it.kind() == kind && !is_plain_startup(it); }));
  };
  const auto also = [&](const char* kind, const char* title) {
    return of_kind(kind) == 0 ? "" : fmt::format("; {}: {}", title, grouped(of_kind(kind)));
  };
  const std::uint64_t stalls = of_kind("stall");
  return fmt::format("Stalls: {}{}{}. By culprit, worst first:\n{}",
                     stalls == 0 ? "none" : grouped(stalls + report.omitted_incidents()),
                     also("thread_pool", "thread-pool backlogs"), also("memory", "out of memory"), text);
}

std::string late_timers_section(const v1::RunReport& report, const v1::Findings& all) {
  const std::string text = entries(all, kTimerFinding, &timer_entry);
  if (!text.empty()) return "Late timers, worst first:\n" + text;
  if (!report.late_timers().empty()) {
    const bool stalls_had_some =
        std::ranges::any_of(all.findings(), [](const v1::Finding& it) { return !it.late_timers().empty(); });
    return stalls_had_some ? "Late timers: none that matter, besides those that were held up as above.\n"
                           : "Late timers: none that matter.\n";
  }
  const bool measured = std::ranges::any_of(report.loops(), &v1::Loop::has_timer_lateness);
  return measured ? "Late timers: none.\n" : "Late timers: not recorded.\n";
}

}  // namespace

std::string run_report(const v1::RunReport& report) {
  const v1::Findings all = findings_of(report);
  std::string text = "\nloopscope report\n\n" + loop_sections(report) + busy_section(report.profile()) +
                     startup_section(all) + incidents_section(report, all) + late_timers_section(report, all);
  for (const std::string& sentence : all.left_out()) text += sentence + '\n';
  return text;
}

}  // namespace loopscope::text
