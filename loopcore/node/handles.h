#pragma once

#include "loopcore/heap/heap_objects.h"
#include "loopcore/node/v8_api.h"

namespace loopcore::node {

inline Tagged tagged(napi_value value) { return *reinterpret_cast<const Tagged*>(value); }

/// A slot that keeps the value alive and follows it as it moves, or null. It must be let go on the loop's thread.
inline std::shared_ptr<Tagged> keep(v8::Isolate* isolate, napi_value value) {
  if (value == nullptr) return nullptr;
  if (&v8::globalize_word != nullptr) return {v8::globalize_word(isolate, tagged(value)), &v8::dispose_global};
  if (&v8::globalize_slot != nullptr) return {v8::globalize_slot(isolate, value), &v8::dispose_global};
  return nullptr;
}

}  // namespace loopcore::node
