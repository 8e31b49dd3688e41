#pragma once

// The agent's enumerations, and how they are spelled in the API and in labels.

#include "agent/core/time.h"

namespace loopscope {

enum class Cause : std::uint8_t {
  kCpu,
  kBlockingCall,
  kGc,
  kTickStarvation,
  kMicrotaskStarvation,
  kBacklog,
  kOverload,
  kCpuStarved,
  kSuspended,
  kOutOfMemory,
  kUnknown
};
inline constexpr std::size_t kCauses = 11;
enum class IncidentKind : std::uint8_t { kStall, kThreadPool, kMemory };
/// Of an incident, and of a loop that has left.
enum class Outcome : std::uint8_t { kOpen, kEnded, kProcessDied, kDetached, kInterrupted };
enum class LoopState : std::uint8_t { kBusy, kWaiting, kParked, kOutside, kEnded };
enum class WorkKind : std::uint8_t { kIteration, kPhase, kCallback, kTimer, kGc, kWait, kCallbackBeforeWait };
enum class Origin : std::uint8_t { kOwn, kDependency, kRuntime };

template <class Enumeration, class... Names>
constexpr const char* one_of(Enumeration value, Names... names) {
  return std::array{names...}.at(static_cast<std::size_t>(value));
}

// clang-format off
constexpr const char* name_of(Phase it) { return one_of(it, "timers", "pending", "idle_prepare", "poll", "check", "close", "startup"); }
constexpr const char* name_of(Queue it) {
  return one_of(it, "timers", "immediates", "next_tick", "microtasks", "pending", "ready_io", "closing", "thread_pool", "accept");
}
constexpr const char* name_of(Cause it) {
  return one_of(it, "cpu", "blocking_call", "gc", "tick_starvation", "microtask_starvation", "backlog", "overload", "cpu_starved",
                "suspended", "out_of_memory", "unknown");
}
constexpr const char* name_of(IncidentKind it) { return one_of(it, "stall", "thread_pool", "memory"); }
constexpr const char* name_of(GcKind it) { return one_of(it, "minor", "major", "incremental", "weak_callbacks"); }
constexpr const char* name_of(Outcome it) { return one_of(it, "open", "ended", "process_died", "detached", "interrupted"); }
constexpr const char* name_of(LoopState it) { return one_of(it, "busy", "waiting", "waiting", "outside", "ended"); }
constexpr const char* name_of(WorkKind it) {
  return one_of(it, "iteration", "phase", "callback", "timer", "gc", "wait", "callback_before_wait");
}
constexpr const char* name_of(Origin it) { return one_of(it, "own", "dependency", "runtime"); }
// clang-format on

/// In an agent's folder.
inline constexpr const char* kApiSocket = "api.sock";

/// By uv_handle_type. Null for those that no handle has.
inline constexpr std::array<const char*, kHandleTypes> kHandleNames{
    nullptr,   "async",   "check", "fs_event", "fs_poll", nullptr, "idle", "pipe",   "poll",
    "prepare", "process", nullptr, "tcp",      "timer",   "tty",   "udp",  "signal", nullptr};

}  // namespace loopscope
