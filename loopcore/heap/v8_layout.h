#pragma once

// What V8 tells debuggers of its objects. Not every version has each of them.

#include <climits>
#include <functional>

#include "loopcore/proc/sleep.h"

namespace loopcore::v8 {

inline constexpr int kAbsent = INT_MIN;

inline int bytecode_type = kAbsent;
inline int bytecode_header = kAbsent;
inline int code_type = kAbsent;
inline int code_header = kAbsent;
inline int code_wrapper = kAbsent;
inline int instructions_type = kAbsent;
inline int instructions_header = kAbsent;
inline int literals_index = kAbsent;
inline int inlined_calls_index = kAbsent;
inline int object_type = kAbsent;
inline int array_type = kAbsent;
inline int map_type = kAbsent;
inline int regexp_type = kAbsent;
inline int promise_type = kAbsent;
inline int capability_type = kAbsent;
inline int reaction_type = kAbsent;
inline int async_generator_type = kAbsent;
inline int context_cell_type = kAbsent;
inline int first_context_type = kAbsent;
inline int last_context_type = kAbsent;
inline int function_to_context = kAbsent;
inline int descriptors_header = kAbsent;
inline int script_type = kAbsent;
inline int shared_type = kAbsent;
inline int scope_type = kAbsent;
inline int scope_fixed_fields = kAbsent;

// These are the same in all.
inline constexpr int kSymbolType = 128;
inline constexpr int kOddballType = 131;
inline constexpr int kFulfillTaskType = 132;
inline constexpr int kRejectTaskType = 133;
inline constexpr int kCallbackTaskType = 135;
inline constexpr int kFollowTaskType = 136;

/// Where the text of V8's version is.
inline std::uintptr_t version_text = 0;
/// Node waits in this short function while the inspector has it paused.
inline std::uintptr_t wait_for_debugger = 0;

/// Once, before anything in this folder is used. `address_of` gives that of a symbol, or zero.
void read_layout(const std::function<std::uintptr_t(const char* symbol)>& address_of);

bool is_in_debugger(const Sleep& sleep);

}  // namespace loopcore::v8
