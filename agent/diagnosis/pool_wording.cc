#include "agent/diagnosis/pool_wording.h"

#include <fmt/format.h>

#include "agent/diagnosis/pool_evidence.h"
#include "wording/wording.h"

namespace loopscope {
namespace {

using fmt::format;
using namespace wording;

constexpr std::size_t kMostNamed = 3;

/// "a", "a and b", "a, b and c"
std::string listed(std::vector<std::string> parts) {
  if (parts.size() < 2) return parts.empty() ? "" : parts.front();
  const std::string last = parts.back();
  parts.pop_back();
  return format("{} and {}", fmt::join(parts, ", "), last);
}

std::string holders(const Incident& backlog) {
  Nanos all{};
  for (const JobFigures& jobs : backlog.jobs) all = bounded(all + jobs.thread_time);
  const JobFigures& first = backlog.jobs.front();
  const std::string threads = count(backlog.pool_size, "thread");
  if (first.thread_time * 10 >= all * 9) {
    if (first.longest_run < 10ms || first.running == 0)
      return format("short {} jobs kept its {} busy", printable(first.kind), threads);
    return format("{} jobs held {} of its {}, one for {}", printable(first.kind),
                  std::min(first.running, backlog.pool_size), threads, duration(seconds(first.longest_run)));
  }
  std::vector<std::string> parts;
  for (const JobFigures& jobs : backlog.jobs) {
    if (parts.empty() || (parts.size() < kMostNamed && jobs.thread_time * 10 >= all))
      parts.push_back(format("{} ({})", printable(jobs.kind), percent(seconds(jobs.thread_time), seconds(all))));
  }
  return format("its {} went to {} jobs", threads, listed(parts));
}

std::string submitters(const std::vector<Blocker>& blame) {
  std::vector<std::string> parts;
  for (const Blocker& it : std::span(blame).first(std::min(blame.size(), kMostNamed)))
    parts.push_back(place_of(it.frame) +
                    (it.share < 0.9 ? format(" ({} of the threads' time)", percent(it.share)) : ""));
  return parts.empty() ? "" : format(" They were submitted by {}.", listed(parts));
}

std::string queue(std::vector<JobFigures> jobs) {
  std::ranges::stable_sort(jobs, std::greater{}, &JobFigures::queued);
  std::vector<std::string> parts;
  for (const JobFigures& it : jobs) {
    if (it.queued > 0 && parts.size() < kMostNamed)
      parts.push_back(format("{} {}", grouped(it.queued), printable(it.kind)));
  }
  return parts.empty() ? "" : format(" The queue held up to {}.", listed(parts));
}

std::string advice_for(const JobFigures& holder) {
  const std::string kind = printable(holder.kind);
  switch (holder.family) {
    case JobFamily::kDns:
      return "Find out why the resolver is slow, and look up less: keep connections alive, cache the answers, or use "
             "dns.resolve, which needs no thread. Raising UV_THREADPOOL_SIZE gives lookups more threads too.";
    case JobFamily::kFile:
      return holder.longest_run >= 50ms ? format(
                                              "Single {} calls are slow: look for a slow disk, a network mount, or a "
                                              "FIFO or device that blocks. "
                                              "Raising UV_THREADPOOL_SIZE leaves threads for other jobs meanwhile.",
                                              kind)
                                        : "Start fewer file operations at once, or cache their results.";
    case JobFamily::kCompression:
      return "Compress in a proxy or ahead of time, use a lower level, or limit how many streams are compressed at "
             "once.";
    default:
      return format(
          "Limit how many {} jobs run at once to fewer than the pool's threads, or make each one cheaper. If they "
          "need the CPU, raising UV_THREADPOOL_SIZE lets other jobs through, but these get faster only with more "
          "cores.",
          kind);
  }
}

}  // namespace

void explain_backlog(Incident& backlog, Nanos waited, Nanos stopped) {
  backlog.summary = format("Jobs waited up to {} for the thread pool, which was backed up with {} for {}: ",
                           duration(seconds(backlog.longest_wait.value_or(0ns))),
                           count(backlog.depths[Queue::kThreadPool].value_or(0), "job"),
                           lasted(seconds(backlog.duration), name_of(backlog.state)));
  if (stopped > 0ns) {
    backlog.summary += format("the process was stopped for {}, and no code is to blame.{}", duration(seconds(stopped)),
                              queue(backlog.jobs));
    backlog.advice = "Look for what paused it: SIGSTOP, a debugger, or a frozen container.";
    return;
  }
  if (was_pool_idle(backlog, waited)) {
    backlog.summary += "few jobs of a watched loop were running, and no code is to blame." + queue(backlog.jobs);
    backlog.advice =
        "Look for a busy machine, a CPU limit or a pause of the process, or for jobs of a loop that has no probe.";
    return;
  }
  const JobFigures& holder = backlog.jobs.front();
  backlog.summary += format("{}{}.{}{}", holders(backlog),
                            holder.family == JobFamily::kDns ? ", and lookups get only half of the threads" : "",
                            submitters(backlog.blame), queue(backlog.jobs));
  backlog.advice = advice_for(holder);
}

}  // namespace loopscope
