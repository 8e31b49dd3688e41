#pragma once

// What a probe sends after its Hello. Each message is one packet, and begins with its kind.

#include <array>
#include <cstddef>
#include <cstdint>

#include "loopcore/segment/text.h"
#include "loopcore/terms/platform.h"
#include "loopcore/terms/terms.h"

namespace loopcore::segment {

enum class MessageKind : std::uint32_t {
  kOffer = 1,
  kTasks,
  kModule,
  kSourceMap,
  kSampleReply,
  kScriptStack,
  kNativeStack,
  kNativePart,  ///< The NativeStack of a call from the ScriptStack that follows, which has the same time.
  kMemoryEvents,
  kAwake,  ///< It has nothing more. See Control::wants_waking.
};

/// With a segment's memfd (kOffer), or with the process's /proc/self/task (kTasks). Through that folder the agent sees
/// whether a thread runs, waits for a core, sleeps or is stopped, even from another PID namespace. Or with the file in
/// which its cgroup counts the kernel's kills for want of memory (kMemoryEvents).
struct Offer {
  MessageKind kind = MessageKind::kOffer;
  std::uint32_t unoffered_loops = 0;  ///< They ended since the last offer, before the socket had room for theirs.
};

/// With the file's descriptor, since the agent may not see the program's files. It precedes the stacks that need it.
struct ModuleFile {
  MessageKind kind = MessageKind::kModule;
  std::uint32_t is_program = 0;
  std::uint64_t start = 0;  ///< Of its executable mapping.
  std::uint64_t end = 0;
  std::uint64_t file_offset = 0;
  Text<512> path;
};

using ScriptName = Text<256>;

/// Likewise. The file holds the map as JSON, or as a data URL.
struct SourceMapFile {
  MessageKind kind = MessageKind::kSourceMap;
  ScriptName script;
  Text<512> folder;  ///< What its sources are relative to.
};

struct SampleHeader {
  MessageKind kind;
  std::uint32_t loop_number;
  Instant iteration_since;  ///< Activity::since, which tells one stall from the next.
  Instant at;
  Nanos weight{};              ///< The time of that iteration which it stands for.
  std::uint32_t requests = 0;  ///< How many of the agent's it answers.
  terms::Wait wait = terms::Wait::kNone;
  Nanos busy{};  ///< The loop's total at that moment.
  std::uint32_t phase = 0;
  /// It is for the continuous profile alone, and has no weight: the agent knows what it stands for.
  std::uint32_t is_periodic = 0;
  std::uint64_t job = 0;         ///< If it is of a job's submitter: JobNote::id. It then has no weight either.
  std::uint64_t microtasks = 0;  ///< As in Drained.
  Nanos on_cpu{};                ///< The thread's total as its stack was copied. Zero if that is not known.
};

/// The request that a sample's code was working for. It is empty unless that is certain.
struct RequestText {
  Text<16> method;
  Text<256> path;
  Text<256> route;
  Text<56> traceparent;
};

/// The immediate answer to each request for a sample, if the loop is busy. A stack follows if one can be had.
struct SampleReply {
  SampleHeader header;
  std::int64_t system_call = -1;  ///< The one that the thread is asleep in.
  std::uint64_t is_in_debugger = 0;
  std::uint64_t first_argument = 0;  ///< Of that call, if it is 1 or 2: stdout or stderr.
};

/// A line of this many characters or more was not written by hand.
inline constexpr std::uint32_t kMinifiedLine = 300;

struct ScriptFrame {
  /// These count from 1, and zero is unknown.
  struct Position {
    std::uint32_t line;
    std::uint32_t column;
  };

  static constexpr std::uint8_t kAwaits = 1;    ///< It is not on the stack, but suspended until that returns.
  static constexpr std::uint8_t kPassesOn = 2;  ///< It calls `next`.

  Text<96> function;
  ScriptName file;
  Position running;
  Position defined;
  std::uint32_t definition;  ///< The same, as an offset into its script plus one.
  std::uint8_t line_is_definition;
  std::uint8_t is_defined_at_name;  ///< So a source map may have its original name there.
  std::uint8_t is_minified;
  std::uint8_t link;  ///< To the frame before it.
};

/// The packet ends after the last frame in use. The innermost comes first. With none, its time is unexplained.
struct ScriptStack {
  static constexpr std::size_t kMostFrames = 128;

  SampleHeader header;
  RequestText request;
  std::array<ScriptFrame, kMostFrames> frames;
};

/// The packet ends after the last byte copied. The agent unwinds it, and keeps none of it.
struct NativeStack {
  SampleHeader header;
  RequestText request;
  std::uint64_t pc;
  std::uint64_t has_all_registers;  ///< Of a sleeping thread, only the stack pointer is known.
  platform::Registers registers;
  std::array<std::byte, 64 * 1024> bytes;  ///< From the stack pointer up.
};

inline constexpr std::size_t kLargestMessage = sizeof(NativeStack);
static_assert(sizeof(ScriptStack) <= kLargestMessage);

}  // namespace loopcore::segment
