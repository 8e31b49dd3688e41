#pragma once

// The few V8 methods that Node-API has no equal of, by their linker names, which are the same from Node 18 to 26. V8's
// own headers would tie the addon to one version through their inline code. A v8::Local and a napi_value are the same
// word, and `this` is the first argument.

#include <array>

#include "loopcore/heap/v8_layout.h"
#include "loopcore/node/node_api.h"

namespace loopcore::v8 {
#pragma GCC visibility push(default)

struct Isolate;
using CallHook = void (*)(Isolate*);
using MicrotasksHook = void (*)(Isolate*, void* data);
using GcHook = void (*)(Isolate*, int type, int flags, void* data);
inline constexpr int kEveryKindOfGc = 31;
inline constexpr int kScavenge = 1;
inline constexpr int kMarkCompact = 4;
inline constexpr int kIncrementalMarking = 8;
inline constexpr int kWeakCallbacks = 16;

Isolate* current_isolate() asm("_ZN2v87Isolate10GetCurrentEv");

void add_before_call(Isolate*, CallHook) asm("_ZN2v87Isolate28AddBeforeCallEnteredCallbackEPFvPS0_E");
void remove_before_call(Isolate*, CallHook) asm("_ZN2v87Isolate31RemoveBeforeCallEnteredCallbackEPFvPS0_E");

void add_after_microtasks(Isolate*, MicrotasksHook,
                          void* data) asm("_ZN2v87Isolate30AddMicrotasksCompletedCallbackEPFvPS0_PvES2_");
void remove_after_microtasks(Isolate*, MicrotasksHook,
                             void* data) asm("_ZN2v87Isolate33RemoveMicrotasksCompletedCallbackEPFvPS0_PvES2_");

void add_before_gc(Isolate*, GcHook, void* data, int kinds) asm(
    "_ZN2v87Isolate21AddGCPrologueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEPvES4_S2_");
void add_after_gc(Isolate*, GcHook, void* data, int kinds) asm(
    "_ZN2v87Isolate21AddGCEpilogueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEPvES4_S2_");
void remove_before_gc(Isolate*, GcHook, void* data) asm(
    "_ZN2v87Isolate24RemoveGCPrologueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEPvES4_");
void remove_after_gc(Isolate*, GcHook, void* data) asm(
    "_ZN2v87Isolate24RemoveGCEpilogueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEPvES4_");

/// Larger than V8's on any version.
struct HeapStatistics {
  std::size_t size, executable, physical, available, used, limit, allocated, external;
  std::array<std::size_t, 24> more;
};
void get_heap_statistics(Isolate*, HeapStatistics*) asm("_ZN2v87Isolate17GetHeapStatisticsEPNS_14HeapStatisticsE");

// What is called when memory has run out. Node has one of each two, which differ in the type of `details`.
using AbortHandler = void(const char* reason, std::uintptr_t details);
using SetAbortHandler = void(Isolate*, AbortHandler*);
__attribute__((weak)) AbortHandler node_abort_with_flag asm("_ZN4node15OOMErrorHandlerEPKcb");
__attribute__((weak)) AbortHandler node_abort_with_details asm("_ZN4node15OOMErrorHandlerEPKcRKN2v810OOMDetailsE");
__attribute__((weak)) SetAbortHandler set_abort_with_flag asm("_ZN2v87Isolate18SetOOMErrorHandlerEPFvPKcbE");
__attribute__((weak))
SetAbortHandler set_abort_with_details asm("_ZN2v87Isolate18SetOOMErrorHandlerEPFvPKcRKNS_10OOMDetailsEE");

void request_interrupt(Isolate*, void (*serve)(Isolate*, void* data),
                       void* data) asm("_ZN2v87Isolate16RequestInterruptEPFvPS0_PvES2_");
bool is_running_microtasks(Isolate*) asm("_ZN2v815MicrotasksScope19IsRunningMicrotasksEPNS_7IsolateE");
void enqueue_microtask(Isolate*, void (*run)(void* data), void* data) asm("_ZN2v87Isolate16EnqueueMicrotaskEPFvPvES1_");

napi_value current_context(Isolate*) asm("_ZN2v87Isolate17GetCurrentContextEv");
__attribute__((weak)) std::uintptr_t microtask_queue(napi_value context) asm("_ZN2v87Context17GetMicrotaskQueueEv");
/// Null if it fails. Zeros make a function that is no constructor and may have side effects.
using NewFunction = napi_value(napi_value context, void (*body)(const void* call), napi_value data, int length,
                               int construction, int side_effects);
// Node has one of these two, which differ in the type of `data`.
__attribute__((weak)) NewFunction new_function_with_value asm(
    "_ZN2v88Function3NewENS_5LocalINS_7ContextEEEPFvRKNS_20FunctionCallbackInfoINS_5ValueEEEENS1_IS5_EEiNS_"
    "19ConstructorBehaviorENS_14SideEffectTypeE");
__attribute__((weak)) NewFunction new_function_with_data asm(
    "_ZN2v88Function3NewENS_5LocalINS_7ContextEEEPFvRKNS_20FunctionCallbackInfoINS_5ValueEEEENS1_INS_4DataEEEiNS_"
    "19ConstructorBehaviorENS_14SideEffectTypeE");

const char* version() asm("_ZN2v82V810GetVersionEv");
void get_code_range(Isolate*, std::uintptr_t* start, std::size_t* size) asm("_ZN2v87Isolate12GetCodeRangeEPPvPm");
void get_builtins_range(Isolate*, std::uintptr_t* start,
                        std::size_t* size) asm("_ZN2v87Isolate20GetEmbeddedCodeRangeEPPKvPm");

inline constexpr int kInterned = 1;
napi_value new_string(Isolate*, const char* text, int kind,
                      int length) asm("_ZN2v86String11NewFromUtf8EPNS_7IsolateEPKcNS_13NewStringTypeEi");

/// A key that no reflection, Proxy or freezing can see or stop.
napi_value new_private_symbol(Isolate*, napi_value name) asm("_ZN2v87Private3NewEPNS_7IsolateENS_5LocalINS_6StringEEE");

inline constexpr int kDetailedFrames = 127;
/// Both from 0.
struct Location {
  int line;
  int column;
};
napi_value current_stack(Isolate*, int most, int options) asm(
    "_ZN2v810StackTrace17CurrentStackTraceEPNS_7IsolateEiNS0_17StackTraceOptionsE");
int frame_count(napi_value stack) asm("_ZNK2v810StackTrace13GetFrameCountEv");
napi_value frame_at(napi_value stack, Isolate*, unsigned index) asm("_ZNK2v810StackTrace8GetFrameEPNS_7IsolateEj");
napi_value frame_function(napi_value frame) asm("_ZNK2v810StackFrame15GetFunctionNameEv");
napi_value frame_script(napi_value frame) asm("_ZNK2v810StackFrame13GetScriptNameEv");
napi_value frame_source_url(napi_value frame) asm("_ZNK2v810StackFrame24GetScriptNameOrSourceURLEv");
napi_value frame_source_map(napi_value frame) asm("_ZNK2v810StackFrame25GetScriptSourceMappingURLEv");
Location frame_location(napi_value frame) asm("_ZNK2v810StackFrame11GetLocationEv");

// A slot that keeps an object alive, and follows it as it moves. Node has one of the first two.
__attribute__((weak)) std::uintptr_t* globalize_slot(Isolate*, napi_value) asm(
    "_ZN2v812api_internal18GlobalizeReferenceEPNS_8internal7IsolateEPm");
__attribute__((weak)) std::uintptr_t* globalize_word(Isolate*, std::uintptr_t) asm(
    "_ZN2v812api_internal18GlobalizeReferenceEPNS_8internal7IsolateEm");
void dispose_global(std::uintptr_t* slot) asm("_ZN2v812api_internal13DisposeGlobalEPm");

/// Larger than v8::ScriptOrigin on any version.
struct ScriptOrigin {
  std::array<void*, 24> words;

  /// Older versions put the isolate first. Null for a function with no script.
  napi_value resource_name(Isolate* isolate) const {
    return static_cast<napi_value>(words[words[0] == isolate ? 1 : 0]);
  }
};

bool is_proxy(napi_value) asm("_ZNK2v85Value7IsProxyEv");
/// JavaScript's null if it is revoked.
napi_value proxy_target(napi_value proxy) asm("_ZN2v85Proxy9GetTargetEv");

napi_value debug_name(napi_value function) asm("_ZNK2v88Function12GetDebugNameEv");
/// Undefined unless bind() has made it.
napi_value bound_target(napi_value function) asm("_ZNK2v88Function16GetBoundFunctionEv");
ScriptOrigin script_origin(napi_value function) asm("_ZNK2v88Function15GetScriptOriginEv");
/// From 0, or -1.
int script_line(napi_value function) asm("_ZNK2v88Function19GetScriptLineNumberEv");

#pragma GCC visibility pop
}  // namespace loopcore::v8
