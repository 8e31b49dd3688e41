#pragma once

#include "agent/core/frames.h"
#include "agent/core/memory.h"
#include "agent/core/pool.h"

namespace loopscope {

/// Something that a loop spent time on. What its host cannot give is absent.
struct Work {
  WorkKind kind;
  std::optional<Phase> phase;
  Nanos duration;
  std::optional<std::uint32_t> callbacks{};
  Frame callback{};  ///< Its function is null if it has no name.
};

/// What took up the most of the time for which a timer was overdue.
struct Obstacle {
  Work work;
  Instant end;
  Nanos overlap;
};

/// A timer's runs from when it was due to when it fired.
struct Span {
  Instant start;
  Work work;
  std::uint64_t iteration = 0;
  std::optional<Nanos> delay{};
  std::shared_ptr<const Obstacle> delayed_by{};

  [[nodiscard]] Instant end() const { return start + work.duration; }
};

/// The highest depth of each queue from one moment until the next reading.
struct DepthReading {
  Instant since;
  PerQueue<std::uint32_t> highest;
};

/// A long one that is over, or the one in progress.
struct Iteration {
  Instant start;
  Nanos duration;
  std::uint64_t number = 0;
  std::uint32_t callbacks = 0;
  PerPhase<Nanos> phases{};
  Nanos gc{};
  Work longest_callback{};
  std::vector<Span> unfinished{};  ///< The phase and the callback, which the probe records only when they end.
};

/// What the kernel says of a thread at one moment.
struct ThreadReading {
  Instant at;
  char state;  ///< R, S, D, T or t, as in ps.
  Nanos on_cpu;
  Nanos on_run_queue;
  std::uint64_t sleeps;  ///< Voluntary context switches.
};

/// What one look at a segment found. The lists have what is new since the last.
struct Reading {
  Instant at;
  LoopState state = LoopState::kOutside;
  Instant since;
  std::uint64_t iteration = 0;
  Nanos busy{};  ///< Like the next, up to `at`.
  Nanos idle{};
  std::optional<Iteration> in_progress;
  Phase phase = Phase::kStartup;
  std::uint64_t thread = 0;

  PerQueue<std::optional<std::uint32_t>> depths{};
  PerQueue<std::uint32_t> peaks{};
  std::optional<DepthReading> changed_depths;
  std::uint32_t ticks_run = 0;  ///< These two wrap.
  std::uint32_t microtasks_run = 0;
  Instant queues_read_at;  ///< From outside, those two are read only with a stack.
  std::uint64_t periodic_samples = 0;
  PoolReading pool;
  std::optional<HeapSizes> heap;

  std::vector<Span> spans;  ///< The long ones, then late timers.
  std::vector<Span> brief_spans;
  std::vector<Iteration> stalls;
  // Overwritten before they were read.
  std::uint64_t missed_spans = 0;
  std::uint64_t missed_brief_spans = 0;
  std::uint64_t missed_findings = 0;
};

}  // namespace loopscope
