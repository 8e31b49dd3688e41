#pragma once

// All that leaves the reader thread, and what clients ask of it. Nothing here changes once it is published.

#include <set>

#include "agent/core/busy_sample.h"
#include "agent/core/incident.h"
#include "agent/core/totals.h"

namespace loopscope {

struct LoopSnapshot {
  struct QueueFigures {
    std::uint32_t depth;
    std::uint32_t recent_peak;
    std::uint32_t highest_peak;
  };

  LoopRef loop;
  Totals totals;
  Outcome outcome = Outcome::kOpen;  ///< Until the loop has left.
  Instant at{};
  LoopState state = LoopState::kEnded;
  Phase phase{};
  std::optional<Iteration> in_progress{};
  std::optional<Instant> stalled_in{};  ///< The start of the incident.
  PerQueue<std::optional<QueueFigures>> queues{};
  std::array<std::uint32_t, kHandleTypes> handles{};
  std::uint32_t pool_size = 0;
  std::vector<JobFigures> jobs{};  ///< Their thread time is all since the probe attached.
  std::optional<HeapSizes> heap{};
  std::optional<std::uint64_t> resident_bytes{};  ///< Of the whole process, with its main loop.
  bool is_listening = false;
  std::uint64_t failed_checks = 0;
  bool is_last = false;  ///< The loop has left, or the agent is stopping.
};

/// Whether counters count from each loop's own start, or go on through all occupants of its slot.
enum class Counting : std::uint8_t { kByLoop, kBySlot };

struct FleetSnapshot {
  std::vector<LoopSnapshot> loops;  ///< The attached ones, then those that have left.
  std::size_t attached;
  std::size_t processes;
  std::uint64_t stack_samples;
  std::uint64_t dropped_stack_samples;
  HistogramTotals tick_duration;
  std::set<std::string> left_out;  ///< The first few names of processes that are not watched by choice.
  bool is_pm2_unwatched;
  int thinning;
};

/// A loop's spans of one reading. Those under 1 ms are there only while a client wants them.
struct SpansSeen {
  LoopRef loop;
  std::vector<Span> spans;
  std::vector<Span> brief{};
  std::uint64_t missed = 0;
  std::uint64_t missed_brief = 0;
  std::optional<DepthReading> depths{};
};
/// While a client profiles that loop. It has no stack if it only says that the loop was busy.
struct SampleSeen {
  LoopRef loop;
  Nanos weight;
  StackRef stack;
};
using BusySamples = std::vector<BusySample>;
struct Refused {
  const char* reason;
  std::string why;
  std::optional<uid_t> peer{};
};
/// A snapshot says that its loop has attached or left. An open incident comes several times a second.
using Event = std::variant<SpansSeen, SampleSeen, BusySamples, Refused, std::shared_ptr<const Incident>,
                           std::shared_ptr<const LoopSnapshot>>;

struct ClientWishes {
  std::vector<std::pair<LoopFilter, Nanos>> spans;  ///< With the shortest that is wanted.
  std::vector<LoopFilter> profiles;
};

}  // namespace loopscope
