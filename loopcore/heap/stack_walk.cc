#include "loopcore/heap/stack_walk.h"

#include <algorithm>
#include <cstring>

namespace loopcore::node {
namespace {

/// Reads a stack upwards, many frames at a time. It is small, because the signal may find little stack left.
class StackWindow {
 public:
  std::optional<FrameSlots> frame_at(std::uintptr_t pointer) {
    const std::uintptr_t start = pointer - FrameSlots::kBelowPointer;
    if (start >= end_ || end_ - start < sizeof(FrameSlots)) {
      start_ = start;
      end_ = start + read_memory(start, copy_.data(), copy_.size());
      if (end_ - start < sizeof(FrameSlots)) return std::nullopt;
    }
    FrameSlots slots{};
    std::memcpy(&slots, &copy_[start - start_], sizeof slots);
    return slots;
  }

 private:
  std::array<std::byte, 2048> copy_{};
  std::uintptr_t start_ = 0;
  std::uintptr_t end_ = 0;
};

/// A built-in that is written in C++ is entered through a frame that holds it, and then the number of its arguments.
Tagged function_called_through(std::uintptr_t exit_frame) {
  constexpr Tagged kRuntimeCall = 6;  // That kind of frame holds whatever its caller had on the stack.
  constexpr std::int64_t kHiddenArguments = 4;
  const auto [marker, caller, return_address, new_target, function, arguments] =
      read_at<std::array<Tagged, 6>>(exit_frame - kWord);
  const bool holds_it =
      marker != kRuntimeCall && !is_object(marker) && is_integer(arguments) && integer(arguments) >= kHiddenArguments;
  return holds_it ? function : 0;
}

}  // namespace

void WalkedStack::walk(const segment::NativeStack& thread, const HeapReader& heap, const CodeRanges& code) {
  exit_frame = heap.exit_frame();
  if (exit_frame == 0 && thread.has_all_registers == 0) return;
  if (exit_frame != 0) exit_callee = heap.shared_of(function_called_through(exit_frame));

  // Node is built with frame pointers, so the chain leads through C++ to earlier JavaScript too.
  std::uintptr_t pointer = exit_frame != 0 ? exit_frame : thread.registers[platform::kFramePointer];
  std::uintptr_t pc = exit_frame != 0 ? 0 : thread.pc;
  if (pointer < thread.registers[platform::kStackPointer]) return;
  top = exit_frame != 0 ? exit_frame : thread.registers[platform::kStackPointer];
  StackWindow window;
  for (std::size_t step = 0; step < kMostSteps; ++step) {
    std::optional<FrameSlots> slots = window.frame_at(pointer);
    if (!slots) return;
    const bool is_innermost = step == 0 && exit_frame == 0;
    // A frame that is being built has an earlier one's values in the slots that it has yet to push.
    const std::uintptr_t pushed = is_innermost ? pointer - thread.registers[platform::kStackPointer] : SIZE_MAX;
    if (pushed < 2 * kWord) slots->function = 0;
    if (pushed < FrameSlots::kBelowPointer) slots->bytecode_offset = 0;
    if (pushed < FrameSlots::kBelowPointer - kWord) slots->bytecode = 0;
    const bool has_called_out = is_innermost && find_return_addresses(thread, code);
    // In a frame of C++, those two slots may hold anything.
    if (is_object(slots->context_or_marker) && is_object(slots->function) &&
        (has_called_out || code.is_compiled(pc) || code.is_builtin(pc))) {
      // The interpreter saves its place in the frame only when it calls.
      const bool is_in_register = is_innermost && thread.registers[platform::kV8Bytecode] == slots->bytecode;
      if (count == 0) frames_inside = step;
      is_compiled[depth] = code.is_compiled(pc) || has_called_out;
      if (pushed >= 3 * kWord) pointers[depth++] = pointer;
      const std::int64_t offset = is_in_register
                                      ? static_cast<std::int64_t>(thread.registers[platform::kV8BytecodeOffset])
                                  : is_integer(slots->bytecode_offset) ? integer(slots->bytecode_offset)
                                                                       : 0;
      if (count < frames.size()) frames[count++] = {pc, heap.shared_of(slots->function), slots->bytecode, offset};
    }
    if (slots->caller <= pointer) return;
    pointer = slots->caller;
    pc = slots->return_address - 1;
  }
}

bool WalkedStack::repeats(const WalkedStack& earlier) const {
  return depth == earlier.depth && exit_frame == earlier.exit_frame && exit_callee == earlier.exit_callee &&
         std::ranges::equal(std::span(frames).first(count), std::span(earlier.frames).first(count));
}

/// True if one leads to any code of V8's.
bool WalkedStack::find_return_addresses(const segment::NativeStack& thread, const CodeRanges& code) {
  std::array<std::uintptr_t, 32> words{platform::link_register(thread.registers)};
  read_memory(top, &words[1], std::min(thread.registers[platform::kFramePointer] - top, sizeof words - kWord));
  std::size_t found = 0;
  for (const std::uintptr_t word : words) {
    if (code.is_compiled(word) && found < return_addresses.size()) return_addresses[found++] = word;
  }
  return found > 0 || code.is_builtin(words[0]) || code.is_builtin(words[1]);
}

}  // namespace loopcore::node
