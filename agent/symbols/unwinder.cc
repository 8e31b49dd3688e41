#include "agent/symbols/unwinder.h"

#include <dwarf.h>

#include <cstring>

namespace loopscope {
namespace {

using loopcore::platform::kFramePointer;
using loopcore::platform::kProgramCounter;
using loopcore::platform::kStackPointer;
using Word = std::optional<std::uint64_t>;

constexpr std::size_t kMostFrames = 128;

/// By their DWARF numbers. Empty where they are not known.
using Registers = std::array<Word, kProgramCounter + 1>;

class Unwinder {
 public:
  Unwinder(const NativeSample& sample, const std::function<CodeAt(std::uint64_t)>& code_at)
      : stack_(sample), code_at_(code_at) {
    for (std::size_t number = 0; number < kProgramCounter; ++number) {
      if (sample.has_all_registers || number == kStackPointer) registers_[number] = sample.registers[number];
    }
    registers_[kProgramCounter] = sample.pc;
  }

  std::vector<std::uint64_t> addresses() {
    std::vector<std::uint64_t> found = unwind_from(false);
    if (is_stuck_in_musl_) std::ranges::copy(callers_of_musl(), std::back_inserter(found));
    return found;
  }

 private:
  /// A return address belongs to the instruction after the call, which may be on another line or in another function.
  std::vector<std::uint64_t> unwind_from(bool is_return) {
    std::vector<std::uint64_t> found;
    while (found.size() < kMostFrames && registers_[kProgramCounter]) {
      const std::uint64_t address = *registers_[kProgramCounter] - (is_return ? 1 : 0);
      const CodeAt code = code_at_(address);
      if (!code.is_mapped) break;
      found.push_back(address);
      const ElfFile::Rule rule =
          code.file != nullptr ? code.file->rule_at(address - code.bias) : ElfFile::Rule(nullptr, &std::free);
      is_stuck_in_musl_ = !rule && code.is_musl;
      if (is_stuck_in_musl_) break;
      bool is_signal = false;
      const Word below = registers_[kStackPointer];
      registers_ = rule ? caller_by_rule(*rule, address, is_signal) : caller_by_frame_pointer();
      if (registers_[kStackPointer] < below) break;
      is_return = !is_signal;
    }
    return found;
  }

  /// musl has neither call frame information nor frame pointers, so its caller is looked for among the words of the
  /// stack. Earlier calls have left return addresses there too. A true one unwinds all the way to musl's start of the
  /// thread, and through no function of the program that is supposed to have been called as an import.
  [[nodiscard]] std::vector<std::uint64_t> callers_of_musl() const {
    constexpr std::uint64_t kDeepest = 16 << 10U;
    const std::uint64_t top = registers_[kStackPointer].value_or(0);
    const auto is_impossible = [this](std::uint64_t callee, std::uint64_t caller) {
      return code_at_(callee).is_program && code_at_(caller).is_program && calls_import(caller + 1);
    };
    for (std::uint64_t slot = top | 8U; slot - top < kDeepest && word_at(slot); slot += 16) {
      const std::uint64_t returns_to = *word_at(slot);
      if (const CodeAt code = code_at_(returns_to); code.file == nullptr || code.is_musl) continue;
      Unwinder rest = *this;
      rest.registers_ = {};
      rest.registers_[kStackPointer] = slot + 8;
      rest.registers_[kProgramCounter] = returns_to;
      std::vector<std::uint64_t> callers = rest.unwind_from(true);
      if (!rest.is_stuck_in_musl_ || std::ranges::adjacent_find(callers, is_impossible) != callers.end()) continue;
      // Otherwise the caller has been missed, and this one is further out.
      if (calls_import(returns_to)) return callers;
      break;
    }
    return {};
  }

  /// Whether an x86-64 call through the global offset table, or of a stub that jumps through it, ends there.
  [[nodiscard]] bool calls_import(std::uint64_t returns_to) const {
    const CodeAt caller = code_at_(returns_to - 1);
    const std::string call = caller.file != nullptr ? caller.file->code_at(returns_to - caller.bias - 6, 6) : "";
    if (call.size() != 6 || !loopcore::platform::kIsX86) return false;
    if (call[1] != '\xe8') return call.starts_with("\xff\x15");
    std::int32_t distance = 0;
    std::memcpy(&distance, &call[2], sizeof distance);
    // The stub may begin with a landing pad and a prefix.
    return caller.file->code_at(returns_to - caller.bias + static_cast<std::uint64_t>(distance), 7).find("\xff\x25") !=
           std::string::npos;
  }

  [[nodiscard]] Word word_at(Word address) const {
    const std::uint64_t offset = address.value_or(0) - stack_.registers[kStackPointer];
    std::uint64_t word = 0;
    if (!address || offset >= stack_.memory.size() || stack_.memory.size() - offset < sizeof word) return std::nullopt;
    std::memcpy(&word, &stack_.memory[offset], sizeof word);
    return word;
  }

  [[nodiscard]] Word register_plus(std::uint64_t number, std::uint64_t offset) const {
    return number < registers_.size() && registers_[number] ? Word(*registers_[number] + offset) : std::nullopt;
  }

  /// Those operations of DWARF that compilers and linkers use here. A stub of the PLT needs most of them.
  [[nodiscard]] Word evaluate(std::span<const Dwarf_Op> operations, Word frame) const {
    std::vector<std::uint64_t> values;
    const auto pop = [&values] {
      const std::uint64_t top = values.empty() ? 0 : values.back();
      if (!values.empty()) values.pop_back();
      return top;
    };
    for (const auto& [atom, number, offset, position] : operations) {
      Word result;
      if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) result = atom - DW_OP_lit0;
      if (atom >= DW_OP_const1u && atom <= DW_OP_consts) result = number;
      if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31) result = register_plus(atom - DW_OP_breg0, number);
      if (atom == DW_OP_bregx) result = register_plus(number, offset);
      if (atom == DW_OP_regx) result = register_plus(number, 0);
      if (atom == DW_OP_call_frame_cfa) result = frame;
      if (atom == DW_OP_deref) result = word_at(pop());
      if (atom == DW_OP_plus_uconst) result = pop() + number;
      if (atom == DW_OP_stack_value) result = pop();
      if (atom == DW_OP_plus || atom == DW_OP_and || atom == DW_OP_ge || atom == DW_OP_shl) {
        const std::uint64_t right = pop();
        const std::uint64_t left = pop();
        result = atom == DW_OP_plus  ? left + right
                 : atom == DW_OP_and ? left & right
                 : atom == DW_OP_shl ? left << right % 64
                 : left >= right     ? 1
                                     : 0;
      }
      if (!result) return std::nullopt;
      values.push_back(*result);
    }
    return values.empty() ? std::nullopt : Word(values.back());
  }

  Registers caller_by_rule(Dwarf_Frame& rule, std::uint64_t address, bool& is_signal) {
    const auto return_address = static_cast<std::size_t>(dwarf_frame_info(&rule, nullptr, nullptr, &is_signal));
    Dwarf_Op* operations = nullptr;
    std::size_t count = 0;
    if (return_address >= registers_.size() || dwarf_frame_cfa(&rule, &operations, &count) != 0) return {};
    if (!registers_[kFramePointer] && !evaluate({operations, count}, {}))
      registers_[kFramePointer] = find_frame_pointer(address);
    const Word frame = evaluate({operations, count}, {});
    if (!frame) return {};

    Registers caller = registers_;
    for (std::size_t number = 0; number < caller.size(); ++number) {
      std::array<Dwarf_Op, 3> room{};
      if (dwarf_frame_register(&rule, static_cast<int>(number), room.data(), &operations, &count) != 0) return {};
      if (count == 0) {
        const bool is_outermost = number == return_address && operations != nullptr;
        if (is_outermost) return {};
        continue;
      }
      const Word found = evaluate({operations, count}, frame);
      const auto last = operations[count - 1].atom;
      caller[number] = last == DW_OP_stack_value || last == DW_OP_regx ? found : word_at(found);
    }
    caller[kStackPointer] = frame;
    caller[kProgramCounter] = caller[return_address];
    return caller;
  }

  /// For code with no call frame information, such as V8's built-ins.
  [[nodiscard]] Registers caller_by_frame_pointer() const {
    Registers caller{};
    caller[kFramePointer] = word_at(registers_[kFramePointer]);
    caller[kProgramCounter] = word_at(register_plus(kFramePointer, 8));
    caller[kStackPointer] = register_plus(kFramePointer, 16);
    return caller;
  }

  /// The kernel does not tell a sleeping thread's frame pointer, which the first function that uses one needs. That
  /// function saved its caller's just below its own return address, which follows an x86-64 call of that function.
  [[nodiscard]] Word find_frame_pointer(std::uint64_t address) const {
    const CodeAt stuck_in = code_at_(address);
    const std::uint64_t function = stuck_in.file->function_start(address - stuck_in.bias);
    if (function == 0 || !loopcore::platform::kIsX86) return std::nullopt;

    Word after_indirect_call;
    for (std::uint64_t slot = *registers_[kStackPointer]; const Word returns_to = word_at(slot + 8); slot += 8) {
      const CodeAt caller = slot % 16 == 0 ? code_at_(*returns_to) : CodeAt{};
      const std::string call = caller.file != nullptr ? caller.file->code_at(*returns_to - caller.bias - 6, 6) : "";
      if (call.size() != 6) continue;
      std::int32_t distance = 0;
      std::memcpy(&distance, &call[2], sizeof distance);
      if (call[1] == '\xe8' && *returns_to + static_cast<std::uint64_t>(distance) == function + stuck_in.bias)
        return slot;
      const bool is_indirect = call[1] != '\xe8' && (call[4] == '\xff' || call[3] == '\xff' || call[0] == '\xff');
      if (is_indirect && !after_indirect_call) after_indirect_call = slot;
    }
    return after_indirect_call;
  }

  const NativeSample& stack_;
  const std::function<CodeAt(std::uint64_t)>& code_at_;
  Registers registers_{};
  bool is_stuck_in_musl_ = false;
};

}  // namespace

std::vector<std::uint64_t> unwind(const NativeSample& sample, const std::function<CodeAt(std::uint64_t)>& code_at) {
  return Unwinder(sample, code_at).addresses();
}

}  // namespace loopscope
