#include "loopcore/heap/heap_view.h"

#include <algorithm>

namespace loopcore::node {
namespace {

constexpr std::size_t kPropertiesWord = 1;
constexpr std::size_t kWordsOfAnEntry = 3;
constexpr std::size_t kFirstVariable = 4;
/// Past this many, a scope keeps their names in another way. Such a scope is a module's.
constexpr std::int64_t kMostVariables = 74;
constexpr std::int64_t kMostEntries = 256;

}  // namespace

bool HeapView::is_possible() {
  const std::array needed{v8::object_type,         v8::array_type,         v8::map_type,
                          v8::regexp_type,         v8::promise_type,       v8::capability_type,
                          v8::reaction_type,       v8::first_context_type, v8::last_context_type,
                          v8::function_to_context, v8::descriptors_header, v8::async_generator_type};
  return std::ranges::count(needed, v8::kAbsent) == 0;
}

/// An object that has moved has its new address in place of its map.
Tagged HeapView::value_at(std::uintptr_t address) {
  const Tagged value = word_at(address);
  if (!is_in_scavenge_ || !is_object(value)) return value;
  // The collector's other threads go on writing, so an earlier copy of a block may lack the object that is there now.
  const auto first_word_of = [this](Tagged object) {
    blocks_.forget(object);
    return word_at(object - 1);
  };
  const Tagged first = first_word_of(value);
  return first % kWord == 0 && first_word_of(first + 1) != 0 ? first + 1 : value;
}

Tagged HeapView::map_word(Tagged object, std::size_t index) {
  const Tagged map = word_at(object - 1);
  return is_object(map) ? word_at(map - 1 + index * kWord) : 0;
}

bool HeapView::is_true(Tagged value) {
  return type_of(value) == v8::kOddballType && integer(word_at(value - 1 + 40)) == 1;
}

Tagged HeapView::third_word_of(Tagged key) {
  auto& [known, third_word] = keys_.entries[(key * 0x9e3779b97f4a7c15U >> 32U) % keys_.entries.size()];
  if (!is_object(key) || is_spent()) return 0;
  if (known.load(std::memory_order_acquire) != key) {
    third_word.store(word_at(key - 1 + 2 * kWord), std::memory_order_relaxed);
    known.store(key, std::memory_order_release);
  }
  return third_word.load(std::memory_order_relaxed);
}

bool HeapView::is_named(Tagged key, const Name& name) {
  if (name.interned) return key == *name.interned;
  const Tagged start = third_word_of(key);
  return std::string_view(reinterpret_cast<const char*>(&start), kWord).starts_with(name.text.substr(0, kWord)) &&
         String(key).text(name.text.size() + 1) == name.text;
}

bool HeapView::is_symbol(Tagged key, const Name& description) {
  const Tagged its = third_word_of(key);
  return is_named(its, description) && field(key, 2) == its && type_of(key) == v8::kSymbolType;
}

Tagged HeapView::context_of(Tagged function) {
  constexpr Tagged kIsCallable = Tagged{1} << 49U;
  if (!is_object(function) || (map_word(function, 1) & kIsCallable) == 0) return 0;
  return field(function, static_cast<std::size_t>(v8::function_to_context) / kWord);
}

/// Each entry has a key, a value and its details.
Tagged HeapView::find_in_hash_table(Tagged table, const auto& is_key) {
  const std::int64_t capacity = integer(field(table, kFirstElement + 2));
  const std::int64_t prefix = integer(field(table, 1)) - capacity * static_cast<std::int64_t>(kWordsOfAnEntry);
  if (capacity > kMostEntries || prefix < 0) return 0;
  for (std::int64_t entry = 0; entry < capacity; ++entry) {
    const std::size_t index = kFirstElement + static_cast<std::size_t>(prefix + entry * 3);
    if (is_key(word_at(table - 1 + index * kWord))) return field(table, index + 1);
  }
  return 0;
}

/// A map has a descriptor for each property: its key, and details that say where its value is.
Tagged HeapView::find_property(Tagged object, const auto& is_key) {
  constexpr Tagged kIsHashTable = 1U << 21U;
  constexpr Tagged kIsNoDataField = 1U | 1U << 5U;
  if (type_of(object) != v8::object_type) return 0;
  const Tagged flags = map_word(object, 2);
  if ((flags & kIsHashTable) != 0) return find_in_hash_table(field(object, kPropertiesWord), is_key);

  const Tagged descriptors = field(word_at(object - 1), 5);
  std::uintptr_t entry = descriptors - 1 + static_cast<std::size_t>(v8::descriptors_header);
  for (Tagged left = std::min<Tagged>(flags >> 10U & 0x3ffU, kMostEntries); left > 0;
       --left, entry += kWordsOfAnEntry * kWord) {
    if (!is_key(word_at(entry))) continue;
    const Tagged details = word_at(entry + kWord) >> 32U;
    if ((details & kIsNoDataField) != 0) return 0;
    const Tagged sizes = map_word(object, 1);
    const std::size_t size = sizes & 0xffU;
    const std::size_t index = (sizes >> 8U & 0xffU) + (details >> 19U & 0x3ffU);
    return index < size ? field(object, index) : field(field(object, kPropertiesWord), kFirstElement + index - size);
  }
  return 0;
}

Tagged HeapView::property(Tagged object, const Name& name) {
  return find_property(object, [&](Tagged key) { return is_named(key, name); });
}

Tagged HeapView::symbol_property(Tagged object, const Name& description) {
  return find_property(object, [&](Tagged key) { return is_symbol(key, description); });
}

/// A Map's table has three counts, the buckets, and then the entries in their order.
Tagged HeapView::symbol_entry(Tagged map, const Name& description) {
  if (type_of(map) != v8::map_type) return 0;
  const Tagged table = field(map, 3);
  const std::int64_t used = integer(field(table, kFirstElement)) + integer(field(table, kFirstElement + 1));
  std::size_t index = kFirstElement + 3 + static_cast<std::size_t>(integer(field(table, kFirstElement + 2)));
  for (std::int64_t left = std::min(used, kMostEntries); left > 0; --left, index += kWordsOfAnEntry) {
    if (is_symbol(field(table, index), description)) return field(table, index + 1);
  }
  return 0;
}

Tagged HeapView::element(Tagged array, std::size_t index) {
  const bool is_within =
      type_of(array) == v8::array_type && index < static_cast<std::size_t>(integer(field(array, kArrayLength)));
  return is_within ? field(field(array, kArrayElements), kFirstElement + index) : 0;
}

Tagged HeapView::captured(Tagged function, const Name& name) {
  const std::optional<Scope> nearest = scope(context_of(function));
  for (std::size_t index = 0; nearest && index < nearest->count; ++index) {
    if (is_named(word_at(nearest->description - 1 + (heap_.scope_to_names() + index) * kWord), name))
      return variable(*nearest, index);
  }
  return 0;
}

std::optional<HeapView::Scope> HeapView::scope(Tagged context) {
  const int type = type_of(context);
  if (type < v8::first_context_type || type > v8::last_context_type) return std::nullopt;
  const Tagged description = field(context, 2);
  const std::int64_t count = integer(field(description, 3));
  const bool is_large = count > kMostVariables || integer(field(context, 1)) > 2 * kMostVariables;
  return count < 0 || is_large ? std::nullopt
                               : std::optional(Scope{context, description, static_cast<std::size_t>(count)});
}

Tagged HeapView::variable(const Scope& scope, std::size_t index) {
  if (static_cast<std::int64_t>(index) + 2 >= integer(field(scope.context, 1))) return 0;
  const Tagged value = field(scope.context, kFirstVariable + index);
  // From V8 14, one that has not changed yet may be in a cell.
  return type_of(value) == v8::context_cell_type ? field(value, 1) : value;
}

/// The names are followed by each variable's flags, which have its number as a parameter.
bool HeapView::is_parameter(const Scope& scope, std::size_t index) {
  constexpr Tagged kNone = 0xffff;
  const Tagged flags = word_at(scope.description - 1 + (heap_.scope_to_names() + scope.count + index) * kWord);
  return is_integer(flags) && (flags >> 38U & kNone) != kNone;
}

}  // namespace loopcore::node
