#pragma once

// How the segment's enumerations are spelled in the API and in labels.

#include <array>
#include <cstdint>

#include "agent/ingest/mapped_segment.h"

namespace loopscope {

inline constexpr segment::PerPhase<const char*> kPhaseNames{
    {"timers", "pending", "idle_prepare", "poll", "check", "close", "startup"}};

inline constexpr segment::PerQueue<const char*> kQueueNames{
    {"timers", "immediates", "next_tick", "microtasks", "pending", "ready_io", "closing", "thread_pool", "accept"}};

/// By uv_handle_type. Null for those that no handle has.
inline constexpr std::array<const char*, segment::kHandleTypes> kHandleNames{
    nullptr,   "async",   "check", "fs_event", "fs_poll", nullptr, "idle", "pipe",   "poll",
    "prepare", "process", nullptr, "tcp",      "timer",   "tty",   "udp",  "signal", nullptr};

enum class Cause : std::uint8_t {
  kCpu,
  kBlockingCall,
  kGc,
  kTickStarvation,
  kMicrotaskStarvation,
  kBacklog,
  kCpuStarved,
  kSuspended,
  kUnknown,
};
inline constexpr std::size_t kCauses = 9;
template <class Value>
using PerCause = segment::Table<Cause, Value, kCauses>;

inline constexpr PerCause<const char*> kCauseNames{{"cpu", "blocking_call", "gc", "tick_starvation",
                                                    "microtask_starvation", "backlog", "cpu_starved", "suspended",
                                                    "unknown"}};

constexpr const char* phase_name(segment::Phase untrusted) {
  return static_cast<std::size_t>(untrusted) < segment::kPhases ? kPhaseNames[untrusted] : "";
}

}  // namespace loopscope
