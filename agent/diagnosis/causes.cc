#include "agent/diagnosis/causes.h"

#include <fmt/format.h>

#include "agent/diagnosis/calls.h"
#include "agent/diagnosis/memory_wording.h"
#include "wording/wording.h"

namespace loopscope {
namespace {

using fmt::format;
using wording::percent;

double share(const StallFacts& facts, Nanos part) { return seconds(part) / seconds(facts.times.observed()); }

/// A small share is within the readings' error. A stall that would grow takes more to excuse the code.
bool is_no_stall_without(const StallFacts& facts, Nanos part) {
  return share(facts, part) >= (facts.would_grow ? 0.5 : 0.2) &&
         seconds(facts.duration) * (1 - share(facts, part)) < seconds(facts.threshold);
}

/// Many callbacks that each queue a tick refill the queue too, so that is ruled out first.
bool keeps_refilling(const StallFacts& facts, std::uint32_t refills) {
  return facts.longest_callback * 2 >= facts.duration && refills >= 2 && refills * 2 >= facts.refills.looks;
}

bool is_many_short_callbacks(const StallFacts& facts) {
  return facts.callbacks >= 10 && facts.longest_callback * 4 < facts.duration &&
         facts.duration / static_cast<Nanos::rep>(facts.callbacks) < facts.threshold / 2;
}

bool is_overloaded(const StallFacts& facts) {
  return is_many_short_callbacks(facts) && facts.in_poll * 2 > facts.duration && facts.ready_descriptors >= 10;
}

/// A crowd of connections is an overload also on a busy machine, unless the thread hardly ran.
bool is_starved(const StallFacts& facts) {
  return is_no_stall_without(facts, facts.times.waiting_for_core + facts.times.stopped) &&
         !(is_overloaded(facts) && share(facts, facts.times.on_cpu) >= 0.2);
}

/// On a busy machine a pause is drawn out by waiting for the collector's threads, which are waiting for a core.
/// The thread then loses its own core too, so most of that wait falls within pauses. Half is a cautious share.
bool is_mostly_gc(const StallFacts& facts) {
  const bool is_busy_machine = share(facts, facts.times.waiting_for_core) >= 0.1;
  const Nanos waited = is_busy_machine ? facts.awaiting_collector + facts.times.waiting_for_core / 2 : 0ns;
  return (facts.gc - waited) * 2 >= facts.duration - waited;
}

/// V8 itself gives up at four fifths, once collections take most of the time. How long the thread waited for a core
/// does not matter here, since more cores would free no memory.
bool is_heap_thrashing(const StallFacts& facts) {
  const double fullness = facts.memory.fullness();
  return (fullness >= 0.8 && facts.gc * 2 >= facts.duration) ||
         (fullness >= 0.95 && facts.gc > 0ns && facts.blocked < facts.times.on_cpu);
}

/// What the sentences are made of.
struct Parts {
  const Incident& stall;
  std::string culprit = stall.culprit ? place_of(*stall.culprit) : "";
  const KnownCall* known = known_call(stall);
  std::string who = !culprit.empty()                                 ? culprit
                    : known != nullptr && known->activity != nullptr ? format("Node, {},", known->activity)
                    : stall.driver ? format("Node's own code, driven by {},", place_of(*stall.driver))
                                   : "the program";
  std::string call =
      !stall.blame.empty() && stall.blame.front().call ? wording::printable(stall.blame.front().call->name) : "";
  std::string share_waiting = percent(seconds(stall.times.waiting_for_core), seconds(stall.times.observed()));
};

std::string if_any(const char* before, const std::string& text, const char* after = "") {
  return text.empty() ? "" : before + text + after;
}

bool is_paging(const Incident& stall) { return stall.paging * 2 > stall.times.observed(); }

std::string why_unknown(const Parts& parts) {
  const ThreadTimes& times = parts.stall.times;
  if (times.observed() == 0ns) return "the cause is unknown, because its thread was not observed";
  if (is_paging(parts.stall)) return "its thread was waiting for pages of memory, and it is unknown why they were slow";
  if (times.observed() * 3 >= parts.stall.duration && times.asleep > times.on_cpu)
    return "the cause is unknown, because its thread was asleep and the probe did not say in what";
  return format("the cause is unknown, because its thread was observed for only {} of that",
                percent(seconds(times.observed()), seconds(parts.stall.duration)));
}

struct Rule {
  Cause cause;
  Fault fault;
  bool (*holds)(const StallFacts&);
  std::string (*sentence)(const Parts&);
  const char* advice;
};

/// The first that holds decides.
constexpr std::array<Rule, kCauses> kRules{{
    {Cause::kSuspended, Fault::kNone,
     [](const StallFacts& it) {
       return share(it, it.times.stopped) >= 0.5 || is_no_stall_without(it, it.times.stopped);
     },
     [](const Parts&) {
       return format("the process was stopped, frozen or held by a debugger, and no code is to blame");
     },
     "Look for what paused it: SIGSTOP, a debugger, a checkpoint or a frozen cgroup."},
    {Cause::kOutOfMemory, Fault::kBystanders, &is_heap_thrashing,
     [](const Parts& it) { return memory_phrase(it.stall); }, ""},
    {Cause::kCpuStarved, Fault::kBystanders, &is_starved,
     [](const Parts& it) {
       return format("its thread waited for a core {} of the time and ran for {}, and no code is to blame",
                     it.share_waiting, wording::duration(seconds(it.stall.times.on_cpu)));
     },
     "Raise the container's CPU limit, or move other work off these cores."},
    {Cause::kGc, Fault::kDeepestCall, &is_mostly_gc,
     [](const Parts& it) {
       return format("garbage collection took {} of that{}",
                     percent(seconds(it.stall.iteration->gc), seconds(it.stall.duration)),
                     if_any(", under ", it.culprit));
     },
     "Keep fewer objects alive or allocate less, and check that the heap is not near its limit."},
    {Cause::kTickStarvation, Fault::kRepetition,
     [](const StallFacts& it) { return keeps_refilling(it, it.refills.ticks); },
     [](const Parts& it) { return it.who + " kept refilling the nextTick queue"; },
     "Schedule the next round with setImmediate, so that the loop polls in between."},
    {Cause::kMicrotaskStarvation, Fault::kRepetition,
     [](const StallFacts& it) { return keeps_refilling(it, it.refills.microtasks); },
     [](const Parts& it) { return it.who + " kept refilling the microtask queue"; },
     "Await setImmediate or a timer now and then; awaiting a settled promise does not yield to the loop."},
    {Cause::kOverload, Fault::kUnknown, &is_overloaded,
     [](const Parts& it) {
       return format(
           "it had more to do than it could serve, in {} from many connections, and no one function is to blame",
           wording::count(it.stall.iteration->callbacks, "short callback"));
     },
     "Add processes or replicas, or turn requests away sooner; `loopscope profile` shows what each one costs."},
    {Cause::kBacklog, Fault::kRepetition, &is_many_short_callbacks,
     [](const Parts& it) {
       return format("{} ran without a poll between them{}",
                     wording::count(it.stall.iteration->callbacks, "short callback"), if_any(", mostly ", it.culprit));
     },
     "Queue fewer callbacks at once: work through them in batches, with setImmediate between."},
    {Cause::kBlockingCall, Fault::kDeepestCall,
     [](const StallFacts& it) { return it.blocked > std::max(it.times.on_cpu, it.paging); },
     [](const Parts& it) {
       return format("{} was {}asleep in {}{}", it.who, if_any("waiting for ", it.call, ", "), it.stall.system_call,
                     if_any(" to ", it.stall.stream));
     },
     "Make that call from another thread, or use its asynchronous form if it has one."},
    {Cause::kCpu, Fault::kDeepestCall,
     [](const StallFacts& it) { return (it.was_sampled ? it.paging : it.times.asleep) <= it.times.on_cpu; },
     [](const Parts& it) { return format("{} kept the CPU busy{}", it.who, if_any(" in ", it.call)); },
     "Move the work to a worker thread, split it into parts with setImmediate between them, or limit its input."},
    {Cause::kUnknown, Fault::kUnknown, [](const StallFacts&) { return true; }, &why_unknown,
     "Look at its stacks, if it has any; a stall is diagnosed only while an agent is watching."},
}};

const Rule& rule_of(Cause cause) { return *std::ranges::find(kRules, cause, &Rule::cause); }

std::string advice_for(const Parts& parts) {
  const Incident& stall = parts.stall;
  if (stall.cause == Cause::kOutOfMemory) return memory_advice(stall);
  if (stall.is_plain_startup())
    return "This is normal unless the service starts too slowly; if so, load less before it listens.";
  if (stall.cause == Cause::kBlockingCall && !stall.stream.empty()) {
    return format("Whatever reads the program's {} is too slow or stuck. Look at that reader, or write less.",
                  stall.stream);
  }
  if (stall.cause == Cause::kUnknown && is_paging(stall))
    return "Look for swapping, a memory limit that is nearly reached, or a slow disk under a mapped file.";
  if (is_one_call(stall.cause) && parts.known != nullptr)
    return fmt::format(fmt::runtime(parts.known->advice), parts.call);
  if (stall.cause == Cause::kCpu && stall.loop->slot.loop != 0) {
    return "If this worker must answer meanwhile, split the work into parts with setImmediate between them.";
  }
  return rule_of(stall.cause).advice;
}

/// " (40% of the time); buildTools took 30%, buildPrompt 30%"
std::string shares(const Incident& stall) {
  constexpr std::size_t kMostNamed = 4;
  const std::vector<Blocker>& blame = stall.blame;
  const bool is_beside_loading = stall.phase == Phase::kStartup && !blame.empty() && blame.front().share < 0.75;
  if (stall.cause == Cause::kOutOfMemory || (blame.size() < 2 && !is_beside_loading)) return "";
  std::string text = format(" ({} of the time)", percent(blame.front().share));
  for (std::size_t i = 1; i < std::min(blame.size(), kMostNamed); ++i) {
    const std::string& name = blame[i].frame.function->name;
    text += format(
        fmt::runtime(i == 1 ? "; {} took {}" : ", {} {}"),
        name.empty() || name == blame[0].frame.function->name ? place_of(blame[i].frame) : wording::printable(name),
        percent(blame[i].share));
  }
  return text + (blame.size() > kMostNamed ? ", and there are more" : "");
}

std::string also_starved(const Parts& parts) {
  const Incident& stall = parts.stall;
  if (stall.cause != Cause::kCpu || stall.times.waiting_for_core * 4 < stall.times.observed()) return "";
  return format("{} waited for a core {} of the time", shares(stall).empty() ? ", and" : "; the thread",
                parts.share_waiting);
}

/// Empty if it was over several.
std::string phase_of(const Incident& stall) {
  return stall.phase && stall.iteration->phases[*stall.phase] * 4 >= stall.duration * 3 ? name_of(*stall.phase) : "";
}

}  // namespace

Cause verdict(const StallFacts& facts) {
  if (facts.memory.end != MemoryEnd::kNone) return Cause::kOutOfMemory;
  // A thread that was seen for too little of the stall may have been starved or stopped for the rest.
  const Nanos observed = facts.times.observed();
  if (observed == 0ns || (observed * 3 < facts.duration && observed < facts.threshold * 3)) return Cause::kUnknown;
  return std::ranges::find_if(kRules, [&](const Rule& rule) { return rule.holds(facts); })->cause;
}

Fault fault_of(Cause cause, const MemoryEvidence& memory) {
  return cause == Cause::kOutOfMemory && memory.filled_by_stall ? Fault::kDeepestCall : rule_of(cause).fault;
}

void explain(Incident& stall) {
  const Parts parts{stall};
  const std::string subject = stall.is_plain_startup() ? "Start-up blocked the loop"
                              : stall.phase == Phase::kStartup
                                  ? "The loop was blocked at start-up"
                                  : "The loop was blocked" + if_any(" in ", phase_of(stall));
  stall.summary = format("{} for {}: {}{}{}.", subject, wording::lasted(seconds(stall.duration), name_of(stall.state)),
                         rule_of(stall.cause).sentence(parts), shares(stall), also_starved(parts));
  stall.advice = advice_for(parts);
  if (stall.culprit && stall.culprit->column != 0)
    stall.advice += " That file is minified: build it with source maps, and ship each .map beside its script.";
}

}  // namespace loopscope
