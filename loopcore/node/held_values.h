#pragma once

#include <memory>
#include <optional>

#include "loopcore/node/handles.h"

namespace loopcore::node {

/// The places of the array that JavaScript knows as `held`. An empty one holds 0.
enum class Held : unsigned {
  kTimerCallback,
  kRunningImmediate,
  kRunningImmediateCallback,
  kQueuedImmediate,  ///< The first of the queue.
  kQueuedImmediateCallback,
  kInspected,
  kAtomicsWait,
  kCount,
};

/// The only place where the probe keeps values of the program's. The addon empties it when a callback ends, which
/// costs a few stores where a call into JavaScript would cost as much as a small callback.
class HeldValues {
 public:
  /// `array` must be empty but for kInspected, which holds `dictionary`: an object that V8 keeps as a hash table.
  /// Empty if V8's arrays are not as expected.
  static std::optional<HeldValues> share(v8::Isolate* isolate, napi_value array, napi_value dictionary);

  // On the loop's thread.
  [[nodiscard]] Tagged operator[](Held place) const { return *slot(place); }
  /// Both ends included. A small integer needs no write barrier.
  void release(Held first, Held last) const {
    for (Tagged *each = slot(first), *end = slot(last); each <= end; ++each)
      __atomic_store_n(each, 0, __ATOMIC_RELAXED);
  }
  /// Releases the object in kInspected. Until a full GC, two with one result have the same properties, each of the same
  /// kind. Zero where nothing of the sort is known.
  [[nodiscard]] Tagged take_shape() const;

 private:
  static Tagged* words_of(Tagged object) {
    return reinterpret_cast<Tagged*>(object - 1);  // NOLINT(performance-no-int-to-ptr)
  }
  [[nodiscard]] Tagged* slot(Held place) const {
    return words_of(words_of(*array_)[kArrayElements]) + kFirstElement + static_cast<unsigned>(place);
  }

  std::shared_ptr<Tagged> array_;
  Tagged hash_table_map_ = 0;
};

}  // namespace loopcore::node
