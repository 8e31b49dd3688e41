#pragma once

#include "agent/core/loop.h"
#include "agent/core/reading.h"
#include "agent/core/samples.h"

namespace loopscope {

/// What one loop did for a while.
struct Timeline {
  Instant start;
  Instant end;
  Nanos shortest;  ///< Shorter spans are left out.
  std::vector<Span> spans{};
  std::vector<DepthReading> depths{};
};

/// Where a thread's time went, of the part for which it was observed.
struct ThreadTimes {
  Nanos on_cpu{};
  Nanos asleep{};
  Nanos waiting_for_core{};
  Nanos stopped{};

  [[nodiscard]] Nanos observed() const { return on_cpu + asleep + waiting_for_core + stopped; }
};

/// A function that a stall's time is put down to.
struct Blocker {
  Frame frame;
  double share;
  FunctionRef call{};
  std::optional<Request> request{};
  Cause cause = Cause::kCpu;
};

/// A stretch of a stall, as long as the threshold or longer, in which the program's own code ran or slept. The weights
/// leave out all waiting for a core.
using OwnBlock = std::vector<WeightedStack>;

/// proto/loopscope/v1/incident.proto says what the fields mean.
struct Incident {
  LoopRef loop;
  IncidentKind kind;
  Instant start;
  Nanos duration;
  Cause cause;
  Outcome state = Outcome::kOpen;
  std::string summary{};
  std::string advice{};

  std::optional<Iteration> iteration{};
  std::optional<Phase> phase{};
  ThreadTimes times{};
  std::string system_call{};
  std::string stream{};  ///< Which that call was writing to, if it is stdout or stderr.
  PerQueue<std::optional<std::uint32_t>> depths{};
  std::optional<Nanos> longest_wait{};
  Nanos paging{};  ///< The part of its sleep that was for memory.
  std::uint32_t pool_size = 0;
  std::vector<JobFigures> jobs{};  ///< Of all loops of the process. Those with the most thread time come first.
  MemoryEvidence memory{};
  std::optional<int> wait_status{};  ///< Of a process that died, as waitpid gives it.

  std::vector<Blocker> blame{};
  std::optional<Frame> culprit{};
  std::optional<Frame>
      driver{};  ///< Without a culprit: the program's code that the runtime's JavaScript mostly called.
  std::optional<Request> request{};
  std::vector<WeightedStack> stacks{};
  Nanos other_stacks{};
  std::vector<OwnBlock> own_blocks{};
  std::vector<Span> late_timers{};
  std::vector<Span> spans_before{};
  std::optional<Timeline> timeline{};

  [[nodiscard]] bool is_plain_startup() const { return phase == Phase::kStartup && own_blocks.empty(); }
};

/// The same for every agent that sees the incident.
std::string incident_id(const LoopIdentity& loop, IncidentKind kind, Instant start);
/// The same for incidents that are repeats of each other, in every release: those that blame one function or, with none
/// to blame, have one cause.
std::string group_of(const Incident& incident, const std::optional<Frame>& blamed);

}  // namespace loopscope
