#include "loopcore/heap/v8_layout.h"

#include "loopcore/proc/memory.h"

namespace loopcore::v8 {

void read_layout(const std::function<std::uintptr_t(const char* symbol)>& address_of) {
  const auto read = [&](int& constant, const char* symbol) {
    if (const std::uintptr_t address = address_of(symbol)) read_memory(address, &constant, sizeof constant);
  };
  read(bytecode_type, "v8dbg_type_BytecodeArray__BYTECODE_ARRAY_TYPE");
  read(bytecode_header, "v8dbg_class_BytecodeArray__data__uintptr_t");
  read(code_type, "v8dbg_type_Code__CODE_TYPE");
  read(code_header, "v8dbg_class_Code__instruction_start__uintptr_t");
  read(code_wrapper, "v8dbg_class_Code__wrapper__Tagged_CodeWrapper_");
  read(instructions_type, "v8dbg_type_InstructionStream__INSTRUCTION_STREAM_TYPE");
  read(instructions_header, "v8dbg_class_InstructionStream__instruction_start__uintptr_t");
  read(literals_index, "v8dbg_DeoptimizationDataLiteralArrayIndex");
  read(inlined_calls_index, "v8dbg_DeoptimizationDataInliningPositionsIndex");
  read(object_type, "v8dbg_type_JSObject__JS_OBJECT_TYPE");
  read(array_type, "v8dbg_type_JSArray__JS_ARRAY_TYPE");
  read(map_type, "v8dbg_type_JSMap__JS_MAP_TYPE");
  read(regexp_type, "v8dbg_type_JSRegExp__JS_REG_EXP_TYPE");
  read(promise_type, "v8dbg_type_JSPromise__JS_PROMISE_TYPE");
  read(capability_type, "v8dbg_type_PromiseCapability__PROMISE_CAPABILITY_TYPE");
  read(reaction_type, "v8dbg_type_PromiseReaction__PROMISE_REACTION_TYPE");
  read(async_generator_type, "v8dbg_type_JSAsyncGeneratorObject__JS_ASYNC_GENERATOR_OBJECT_TYPE");
  read(context_cell_type, "v8dbg_type_ContextCell__CONTEXT_CELL_TYPE");
  read(first_context_type, "v8dbg_FirstContextType");
  read(last_context_type, "v8dbg_LastContextType");
  read(function_to_context, "v8dbg_class_JSFunction__context__Context");
  read(descriptors_header, "v8dbg_class_DescriptorArray__header_size__uintptr_t");
  read(script_type, "v8dbg_type_Script__SCRIPT_TYPE");
  read(shared_type, "v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE");
  read(scope_type, "v8dbg_type_ScopeInfo__SCOPE_INFO_TYPE");
  read(scope_fixed_fields, "v8dbg_scopeinfo_idx_first_vars");
  version_text = read_at<std::uintptr_t>(address_of("_ZN2v88internal7Version15version_string_E"));
  wait_for_debugger = address_of("_ZN4node9inspector19MainThreadInterface20WaitForFrontendEventEv");
}

bool is_in_debugger(const Sleep& sleep) {
  constexpr std::uintptr_t kLeastSize = 125;
  const Extent waiting{wait_for_debugger + 1, wait_for_debugger + kLeastSize};
  return wait_for_debugger != 0 && sleep.system_call == SYS_futex &&
         std::ranges::any_of(read_at<std::array<std::uintptr_t, 64>>(sleep.stack_pointer),
                             [&](std::uintptr_t word) { return waiting.holds(word); });
}

}  // namespace loopcore::v8
