#pragma once

// The words that probe and agent share. Changing one changes the segment's layout.

#include <array>
#include <cstddef>
#include <cstdint>

#include "loopcore/terms/time.h"

namespace loopcore::terms {

using namespace std::chrono_literals;

/// Inclusive upper bounds. Sixteen keep a loop at about 400 Prometheus series.
inline constexpr std::array<Nanos, 16> kBucketBounds{25us, 100us, 250us, 500us, 1ms,   2500us, 5ms,    10ms,
                                                     25ms, 50ms,  100ms, 250ms, 500ms, 1s,     2500ms, 10s};
inline constexpr std::size_t kBuckets = kBucketBounds.size() + 1;

/// Searches upwards, because nearly every value on a busy loop is in the first bucket.
constexpr std::size_t bucket_of(Nanos value) {
  std::size_t bucket = 0;
  while (bucket < kBucketBounds.size() && value > kBucketBounds[bucket]) ++bucket;
  return bucket;
}

enum class Phase : std::uint8_t { kTimers, kPending, kIdlePrepare, kPoll, kCheck, kClose, kStartup };
inline constexpr std::size_t kPhases = 7;

enum class Queue : std::uint8_t {
  kTimers,
  kImmediates,
  kNextTick,
  kMicrotasks,
  kPending,
  kReadyIo,
  kClosing,
  kThreadPool,
  kAccept,
};
inline constexpr std::size_t kQueues = 9;

/// What a kind of the thread pool's jobs is for.
enum class JobFamily : std::uint32_t { kUnknown, kFile, kDns, kCrypto, kCompression, kAddon, kOther };

enum class GcKind : std::uint8_t { kMinor, kMajor, kIncremental, kWeakCallbacks };
inline constexpr std::size_t kGcKinds = 4;

/// Indexed by libuv's uv_handle_type.
inline constexpr std::size_t kHandleTypes = 18;

/// An array indexed by an enumeration.
template <class Key, class Value, std::size_t Size>
struct Table : std::array<Value, Size> {
  using std::array<Value, Size>::operator[];
  constexpr Value& operator[](Key key) { return (*this)[static_cast<std::size_t>(key)]; }
  constexpr const Value& operator[](Key key) const { return (*this)[static_cast<std::size_t>(key)]; }
};
template <class Value>
using PerPhase = Table<Phase, Value, kPhases>;
template <class Value>
using PerQueue = Table<Queue, Value, kQueues>;
template <class Value>
using PerGcKind = Table<GcKind, Value, kGcKinds>;

/// What a probe records. A figure that a host cannot give is absent, never zero.
enum Ability : std::uint32_t {
  kPhaseTimes = 1U << 0U,
  kCallbackTimes = 1U << 1U,
  kTimerLateness = 1U << 2U,
  kHandleCounts = 1U << 3U,
  kThreadPoolJobs = 1U << 4U,
  kGcPauses = 1U << 5U,    ///< And the heap's sizes.
  kQueueWaits = 1U << 6U,  ///< Of kImmediates, kNextTick and kMicrotasks.
  kIsOutside = 1U << 7U,   ///< There is no probe, and `diagnose` is looking.
};

/// What a self-test has found that the probe cannot do here.
enum FailedCheck : std::uint32_t {
  kNoProc = 1U << 0U,              ///< The thread's files in /proc cannot be opened.
  kUnreadableMemory = 1U << 1U,    ///< process_vm_readv is denied.
  kSignalTaken = 1U << 2U,         ///< The program handled or blocked SIGURG when it was last needed.
  kUnknownHeap = 1U << 3U,         ///< V8's objects are not laid out as expected.
  kUnknownHandover = 1U << 4U,     ///< Node's HTTP server did not hand over its first request as expected.
  kUnknownAtomicsWait = 1U << 5U,  ///< A trial of Atomics.wait was not seen.
  kUnknownDebugger = 1U << 6U,     ///< Node lacks the function in which it waits for a debugger.
  kUnknownPromises = 1U << 7U,     ///< A trial of an async function could not be followed.
  kUnknownAbort = 1U << 8U,        ///< Node's handler of a full heap is missing, or has been replaced.
};

/// What a process is there for. All but the first only start others.
enum class Role : std::uint32_t { kService, kLauncher, kPm2Daemon, kClientOfUnwatchedPm2 };

/// What a busy loop's thread is asleep for.
enum class Wait : std::uint32_t {
  kNone,       ///< It is running, or could be.
  kCall,       ///< A system call of the program's.
  kPage,       ///< The kernel is finding it memory, or reading a mapped file.
  kCollector,  ///< The host's other threads, during a GC.
};

inline constexpr Nanos kDefaultStallThreshold = 100ms;
/// The continuous profile has about one sample for this much busy time.
inline constexpr Nanos kProfilePeriod = Nanos{1s} / 19;
/// Spans at least this long have a ring of their own, which time itself keeps from filling quickly, and a name.
inline constexpr Nanos kLongSpan = 1ms;
/// libuv counts in whole milliseconds, so less than this is rounding.
inline constexpr Nanos kLateTimer = 2ms;

}  // namespace loopcore::terms
