#include "loopcore/node/held_values.h"

namespace loopcore::node {
namespace {

constexpr std::size_t kProperties = 1;

}  // namespace

std::optional<HeldValues> HeldValues::share(v8::Isolate* isolate, napi_value array, napi_value dictionary) {
  if (array == nullptr) return std::nullopt;
  const Tagged* words = words_of(tagged(array));
  // With compressed pointers this word is something else, so nothing is followed before it is right.
  if (words[kArrayLength] != static_cast<Tagged>(Held::kCount) << 32U || !is_object(words[kArrayElements])) {
    return std::nullopt;
  }
  const Tagged inspected = words_of(words[kArrayElements])[kFirstElement + static_cast<unsigned>(Held::kInspected)];
  if (inspected != tagged(dictionary) || !is_object(words_of(inspected)[kProperties])) return std::nullopt;

  HeldValues held;
  held.hash_table_map_ = *words_of(words_of(inspected)[kProperties]);
  held.array_ = keep(isolate, array);
  return held.array_ ? std::optional(std::move(held)) : std::nullopt;
}

Tagged HeldValues::take_shape() const {
  const Tagged* object = words_of((*this)[Held::kInspected]);
  release(Held::kInspected, Held::kInspected);
  // Hash tables share their maps, whatever is in them.
  const bool is_hash_table = is_object(object[kProperties]) && *words_of(object[kProperties]) == hash_table_map_;
  return is_hash_table ? 0 : *object;
}

}  // namespace loopcore::node
