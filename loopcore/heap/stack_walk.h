#pragma once

// Notes the JavaScript frames of a thread that stands still. It is safe in a signal handler, and keeps only what a
// scavenge cannot move, so that the frames can be described later.

#include <array>
#include <bitset>

#include "loopcore/heap/heap_reader.h"
#include "loopcore/segment/samples.h"

namespace loopcore::node {

/// The words around a frame pointer.
struct FrameSlots {
  Tagged bytecode_offset;  ///< Of an interpreted frame.
  Tagged bytecode;         ///< Of that, or of a baseline one.
  Tagged argument_count;
  Tagged function;
  Tagged context_or_marker;  ///< An object in a JavaScript frame alone.
  std::uintptr_t caller;
  std::uintptr_t return_address;

  static constexpr std::size_t kBelowPointer = 5 * kWord;
  static FrameSlots at(std::uintptr_t pointer) { return read_at<FrameSlots>(pointer - kBelowPointer); }
};

/// Where V8's own machine code is.
struct CodeRanges {
  std::vector<Extent> compiled;
  /// V8 may run a copy of them, which it maps near the compiled code so that calls are short.
  std::array<Extent, 2> builtins;

  /// By one of its compilers, while the program ran.
  [[nodiscard]] bool is_compiled(std::uintptr_t pc) const {
    return std::ranges::any_of(compiled, [pc](const Extent& it) { return it.holds(pc); }) && !is_builtin(pc);
  }
  /// The interpreter is among them.
  [[nodiscard]] bool is_builtin(std::uintptr_t pc) const { return builtins[0].holds(pc) || builtins[1].holds(pc); }
};

/// For a walk by the thread itself, from a call into C++. It is not const, which would put it in the file.
inline segment::NativeStack no_registers;

struct WalkedFrame {
  std::uintptr_t pc;  ///< Within the instruction that is running, which in a caller is its call.
  Tagged shared;
  Tagged bytecode;
  std::int64_t bytecode_offset;  ///< From `bytecode`, as the interpreter counts.
  bool is_awaiting = false;      ///< It is suspended, and has no pc or bytecode here.

  bool operator==(const WalkedFrame&) const = default;
};

struct WalkedStack {
  static constexpr std::size_t kMostSteps = 1024;

  /// The innermost first.
  std::array<WalkedFrame, segment::ScriptStack::kMostFrames> frames{};
  std::size_t count = 0;
  /// Of every frame on the stack that has its arguments, also of those that `frames` has no room for.
  std::array<std::uintptr_t, kMostSteps> pointers;
  std::bitset<kMostSteps> is_compiled;
  std::size_t depth = 0;
  std::uintptr_t top = 0;  ///< The stack pointer, or the exit frame.

  std::uintptr_t exit_frame = 0;
  Tagged exit_callee = 0;  ///< What was called through that, if the frame says.
  /// How many frames of built-ins and of C++ are inside the first of `frames`. With none, the pc may be of a callee
  /// that has no frame, and the first frame's own is then among `return_addresses`.
  std::size_t frames_inside = 0;
  std::array<std::uintptr_t, 4> return_addresses{};

  /// Without all registers, the thread must be in C++.
  void walk(const segment::NativeStack& thread, const HeapReader& heap, const CodeRanges& code);
  void add_awaiting(Tagged shared, std::int64_t bytecode_offset) {
    if (count < frames.size()) frames[count++] = {0, shared, 0, bytecode_offset, true};
  }
  /// Whether this one, which has no awaiting frames, is of a thread that has not moved since that one.
  [[nodiscard]] bool repeats(const WalkedStack& earlier) const;

 private:
  bool find_return_addresses(const segment::NativeStack& thread, const CodeRanges& code);
};

}  // namespace loopcore::node
