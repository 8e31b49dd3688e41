#include <fmt/format.h>

#include <map>

#include "exporters/text/incident_text.h"
#include "exporters/text/phrases.h"

namespace loopscope::text {
namespace {

/// The function of Node or of a package that the culprit was calling for over half of the time, if there is one.
std::string library_call(const v1::Incident& incident) {
  std::map<std::string, double> by_callee;
  double all = incident.other_stacks_seconds();
  for (const v1::Stack& stack : incident.stacks()) {
    all += stack.seconds();
    const auto culprit = std::ranges::find(stack.frames(), function_key(incident.culprit()), function_key);
    if (culprit == stack.frames().end() || culprit == stack.frames().begin()) continue;
    const v1::Frame& callee = *std::prev(culprit);
    if (!callee.is_own() && !callee.has_module()) by_callee[callee.function()] += stack.seconds();
  }
  const auto found = std::ranges::find_if(by_callee, [all](const auto& entry) { return entry.second * 2 > all; });
  return found == by_callee.end() ? "" : printable(found->first);
}

std::string what_blocked(const v1::Incident& incident) {
  const v1::Evidence& evidence = incident.evidence();
  const double observed = evidence.on_cpu_seconds() + evidence.asleep_seconds() + evidence.waiting_for_core_seconds() +
                          evidence.stopped_seconds();
  const std::string culprit = incident.has_culprit() ? place(incident.culprit()) : "";
  const std::string who = culprit.empty() ? "the program" : culprit;
  const std::string& cause = incident.cause();
  const std::string call = library_call(incident);
  if (cause == "cpu") {
    const bool was_also_starved = evidence.waiting_for_core_seconds() * 4 >= observed;
    return who + " kept the CPU busy" + (call.empty() ? "" : " in " + call) +
           (was_also_starved
                ? ", and waited for a core " + percent(evidence.waiting_for_core_seconds(), observed) + " of the time"
                : "");
  }
  if (cause == "blocking_call") {
    return fmt::format("{} was {}asleep in {}", who, call.empty() ? "" : "waiting for " + call + ", ",
                       printable(evidence.system_call()));
  }
  if (cause == "gc") {
    return fmt::format("garbage collection took {} of that{}",
                       percent(evidence.gc_seconds(), incident.duration_seconds()),
                       culprit.empty() ? "" : ", under " + culprit);
  }
  if (cause == "tick_starvation") return who + " kept refilling the nextTick queue";
  if (cause == "microtask_starvation") return who + " kept refilling the microtask queue";
  if (cause == "backlog") {
    return fmt::format("{} ran without a poll between them{}", count(incident.callbacks(), "short callback"),
                       culprit.empty() ? "" : ", mostly " + culprit);
  }
  if (cause == "cpu_starved") {
    return fmt::format("its thread waited for a core {} of the time, and no code is to blame",
                       percent(evidence.waiting_for_core_seconds(), observed));
  }
  if (cause == "suspended") return "the process was stopped, frozen or held by a debugger, and no code is to blame";
  return "the evidence does not show why";
}

}  // namespace

std::string summary(const v1::Incident& incident) {
  static const std::map<std::string, const char*> endings{{"open", " so far"},
                                                          {"process_died", ", until the process died"},
                                                          {"detached", ", until the probe detached"},
                                                          {"interrupted", " or more, when the agent stopped"}};
  const auto ending = endings.find(incident.state());
  const std::string length = duration(incident.duration_seconds()) + (ending == endings.end() ? "" : ending->second);
  if (incident.kind() == "thread_pool") {
    const auto& depths = incident.evidence().queue_depths();
    return fmt::format("Jobs waited up to {} for the thread pool, which was backed up with {} for {}.",
                       duration(incident.evidence().longest_wait_seconds()),
                       count(depths.contains("thread_pool") ? depths.at("thread_pool") : 0, "job"), length);
  }
  const std::string subject = incident.phase() == "startup" ? "Start-up blocked the loop"
                              : incident.phase().empty()    ? "The loop was blocked"
                                                            : "The loop was blocked in " + printable(incident.phase());
  return fmt::format("{} for {}: {}.", subject, length, what_blocked(incident));
}

std::string advice(const v1::Incident& incident) {
  if (incident.kind() == "thread_pool") {
    return "Limit how many crypto, compression, file and DNS jobs run at once, or raise UV_THREADPOOL_SIZE.";
  }
  if (incident.phase() == "startup")
    return "This is normal unless the service starts too slowly; if so, load less before it listens.";
  const bool is_one_call = incident.cause() == "cpu" || incident.cause() == "blocking_call";
  if (const std::string call = library_call(incident); is_one_call && call.ends_with("Sync")) {
    return "Use the asynchronous form of " + call + ".";
  }
  if (incident.cause() == "cpu" && incident.loop() != "main") {
    return "If this worker must answer meanwhile, split the work into parts with setImmediate between them.";
  }
  static const std::map<std::string, const char*> by_cause{
      {"cpu",
       "Move the work to a worker thread, split it into parts with setImmediate between them, or limit its input."},
      {"blocking_call", "Use the asynchronous form of that call, or make it from another thread."},
      {"gc", "Keep fewer objects alive or allocate less, and check that the heap is not near its limit."},
      {"tick_starvation", "Schedule the next round with setImmediate, so that the loop polls in between."},
      {"microtask_starvation",
       "Await setImmediate or a timer now and then; awaiting a settled promise does not yield to the loop."},
      {"backlog", "Queue fewer callbacks at once: work through them in batches, with setImmediate between."},
      {"cpu_starved", "Raise the container's CPU limit, or move other work off these cores."},
      {"suspended", "Look for what paused it: SIGSTOP, a debugger, a checkpoint or a frozen cgroup."}};
  const auto found = by_cause.find(incident.cause());
  return found != by_cause.end()
             ? found->second
             : "Look at its stacks, if it has any; a stall is diagnosed only while an agent is watching.";
}

}  // namespace loopscope::text
