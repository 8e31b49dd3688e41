#pragma once

// The segment: the shared memory in which a probe records one event loop.
//
// A probe creates it as a memfd of exactly sizeof(Segment) bytes, seals its size, and passes it to the agent as
// handshake.h describes. Integers have the machine's byte order, fields lie in the order given here, and everything
// starts as zero. Any change to the layout raises kVersion; the agent refuses other versions.
//
// Who writes what:
//   Segment::identity    the probe, before it passes the segment on
//   Segment::control     the agent
//   Segment::agent_state       the agent; a later agent reads it to carry on where an earlier one stopped
//   the peaks            raised by the probe, taken and zeroed by the agent
//   everything else      the probe, on the loop's thread unless a field says otherwise
//
// Totals only grow, and reading resets none. The two sides share no lock, so either may stop or die at any moment.
// The agent trusts none of these bytes.
//
// An *iteration* here runs from one poll to the next: poll's callbacks, pending, check, close, timers, pending again,
// idle and prepare. That is the same on every libuv, and makes a stall simply a long iteration.

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "loopcore/segment/histogram.h"
#include "loopcore/segment/pool.h"
#include "loopcore/segment/ring.h"
#include "loopcore/segment/text.h"

namespace loopcore::segment {

inline constexpr std::uint64_t kMagic = 0x706f6373706f6f6c;  // "loopscop"
inline constexpr std::uint32_t kVersion = 7;

struct Identity {
  std::uint64_t magic;
  std::uint32_t version;
  std::uint32_t abilities;
  std::uint32_t loop_number;  ///< Unique in its process.
  std::uint32_t is_main;
  Instant attached_at;
};

/// The probe sets defaults, which hold until an agent writes its own values.
struct Control {
  std::atomic<Nanos> stall_threshold;
  /// Spans shorter than this stay out of Segment::brief_spans. By default, and with no reader, all do.
  std::atomic<Nanos> least_brief_span;
  std::atomic<Instant> pool_backed_up_until;  ///< For any loop of the process. More jobs are noted until then.
  /// The agent sleeps while all its loops do. The probe clears this as it sends MessageKind::kAwake.
  std::atomic<std::uint64_t> wants_waking;
};

enum class State : std::uint64_t {
  kBusy,
  kWaiting,  ///< In the kernel, waiting for I/O.
  kOutside,  ///< uv_run has returned, and may be called again. This time is neither busy nor idle.
  kEnded,    ///< Nothing more will be written.
  kParked,   ///< A worker is asleep in Atomics.wait, and holds up nothing until Segment::parked_until. This is idle
             ///< time.
};

/// The latest of these is what the loop is doing right now. The totals stop at `since`.
struct Activity {
  State state;
  Instant since;
  Nanos busy;
  Nanos idle;
  std::uint64_t iteration;  ///< How many times the loop has polled, or woken from being parked.

  /// A thread that is still parked when something waits for it has been busy since then, and cannot say so itself.
  [[nodiscard]] constexpr Activity as_of(Instant at, Instant parked_until) const {
    if (state != State::kParked || parked_until < since || at < parked_until) return *this;
    return {State::kBusy, parked_until, busy, idle + (parked_until - since), iteration + 1};
  }
};

/// A record of Segment::names, by its number plus one. Zero is no name.
using NameId = std::uint32_t;

/// The iteration in progress. Its words are written one by one, so they may be a moment apart.
struct Progress {
  std::atomic<Instant> phase_since;
  std::atomic<Instant> callback_since;  ///< Zero between callbacks.
  Word phase;
  Word callbacks;
  Word thread;                          ///< The id of the thread that runs the loop, in the process's own namespace.
  std::atomic<Nanos> longest_callback;  ///< Of those that have returned.
  std::atomic<NameId> longest_callback_name;
  std::atomic<std::uint32_t> longest_callback_phase;
  std::atomic<Instant> gc_since;  ///< Zero between pauses.
  std::atomic<Nanos> gc_finished;
  PerPhase<std::atomic<Nanos>> finished;  ///< Each phase's time so far, without what has run since phase_since.
};

/// 32 bits each, so that JavaScript can write them through an Int32Array.
struct QueueGauge {
  static constexpr std::int32_t kAbsent = -1;
  std::atomic<std::int32_t> depth;
  std::atomic<std::int32_t> peak;

  void set(std::int32_t value) {
    depth.store(value, std::memory_order_relaxed);
    if (value > peak.load(std::memory_order_relaxed)) peak.store(value, std::memory_order_relaxed);
  }
};

/// Running counts, which wrap. They tell a queue that keeps refilling itself from one long entry. V8 gives no count of
/// microtasks, so in Node it is of markers that the sampler queues, each of which runs after all before it.
struct Drained {
  std::atomic<std::uint32_t> ticks;
  std::atomic<std::uint32_t> microtasks;
};

/// In bytes, as of the latest GC, sample or callback that the probe could afford to ask V8 at.
struct HeapWatch {
  Word used;
  Word size;
  Word limit;
  Word live_limit;  ///< The old generation's part of that, or zero if unknown. V8 aborts when more is alive.
  Word external;
  Word live;  ///< After the latest of `full_gcs`.
  Word full_gcs;
  Text<64> abort_reason;  ///< In V8's own words.
  Word has_aborted;
};

/// The time from being queued to being run.
struct QueueWait {
  Word count;
  Word sum_nanos;

  void observe(Nanos wait) {
    add(count, 1);
    add(sum_nanos, static_cast<std::uint64_t>(wait.count()));
  }
};

struct Name {
  Text<80> function;
  Text<168> file;
  std::uint64_t line;  ///< From 1. Zero is unknown.

  bool operator==(const Name&) const = default;
};

inline constexpr Nanos kUnknownDelay{-1};

enum class SpanKind : std::uint8_t { kIteration, kPhase, kCallback, kTimer, kGc };

/// A timer's span runs from when it was due to when it fired.
struct Span {
  Instant start;
  Nanos duration;
  std::uint64_t iteration;
  std::int64_t detail;  ///< Iteration and phase: how many callbacks. Timer: its delay in nanoseconds.
  NameId name;
  SpanKind kind;
  Phase phase;
  std::uint16_t unused;
};

enum class ObstacleKind : std::uint8_t {
  kCallback,
  kPhase,
  kWait,
  /// The loop waited too long, because libuv counted the wait from before this callback.
  kCallbackBeforeWait,
};

/// What took up the most of the time for which a timer was overdue.
struct Obstacle {
  Instant end;
  Nanos duration;
  Nanos overlap;  ///< The part of `duration` during which the timer was overdue.
  std::uint64_t callbacks;
  NameId name;
  ObstacleKind kind;
  Phase phase;
  std::uint16_t unused;
};

struct LateTimer {
  Instant due;
  Nanos lateness;
  Nanos delay;
  std::uint64_t iteration;
  Obstacle delayed_by;
  NameId name;
  std::uint32_t unused;
};

/// Written when a stall ends. One that is still open shows in Activity and Progress.
struct Stall {
  Instant start;
  Nanos duration;
  std::uint64_t iteration;
  std::uint64_t callbacks;
  PerPhase<Nanos> phases;
  Nanos gc;
  Nanos longest_callback;
  NameId longest_callback_name;
  Phase longest_callback_phase;
  std::array<std::uint8_t, 3> unused;
};

struct Segment {
  Identity identity;
  Control control;

  Ring<Activity, 16> activity;
  Progress progress;
  std::atomic<Instant> parked_until;  ///< The helper thread brings it forward when a connection waits.
  PerQueue<QueueGauge> queues;        ///< kAccept is written by the helper thread, kThreadPool by the pool's too.
  Drained drained;
  HeapWatch heap;
  std::atomic<std::uint64_t> failed_checks;  ///< Written by the helper thread too.
  Word periodic_samples;                     ///< Each waits in the probe until the agent asks for it.
  std::array<std::atomic<std::uint32_t>, kHandleTypes> handles;
  Word listening_sockets;  ///< Of any kind.

  PerPhase<Histogram> phase_duration;  ///< One value per iteration, zero included; kStartup has one in all.
  PerPhase<Histogram> callback_duration;
  Histogram timer_lateness;
  Histogram thread_pool_wait;  ///< Written by the pool's threads too.
  Histogram gc_duration;
  PerGcKind<Word> gc_nanos;
  PerQueue<QueueWait> queue_waits;

  // Separate rings, so that routine events never push out rare ones.
  Ring<Stall, 256> stalls;
  Ring<LateTimer, 512> late_timers;
  Ring<Name, 256> names;
  Ring<Span, 512> long_spans;
  Ring<Span, 4096> brief_spans;

  PoolWatch pool;
  std::array<Word, 512> agent_state;
};

static_assert(sizeof(Identity) == 32 && sizeof(Activity) == 40 && sizeof(Progress) == 128);
static_assert(sizeof(QueueGauge) == 8 && sizeof(Histogram) == 144 && sizeof(Name) == 256 && sizeof(Span) == 40);
static_assert(sizeof(Obstacle) == 40 && sizeof(LateTimer) == 80 && sizeof(Stall) == 112);

}  // namespace loopcore::segment
