#pragma once

// How the probe learns where this V8 keeps things, from trials that it runs at start-up. Whatever is not as expected is
// empty.

#include "loopcore/heap/code_positions.h"
#include "loopcore/heap/promise_chains.h"
#include "loopcore/node/handles.h"

namespace loopcore::node {

/// Before the others.
void read_own_layout();

CodeRanges find_code(v8::Isolate* isolate);

/// `landmark` is a function of that name, which has called the addon's startSampling.
std::optional<HeapReader> calibrate_heap(v8::Isolate* isolate, napi_value landmark);
/// Within that same call.
std::optional<CodePositions> calibrate_positions(const HeapReader& heap, const CodeRanges& code);

/// `trial` has what PromiseChains::calibrate takes.
std::optional<PromiseChains> calibrate_promises(napi_env env, v8::Isolate* isolate, const HeapReader& heap,
                                                napi_value trial);

}  // namespace loopcore::node
