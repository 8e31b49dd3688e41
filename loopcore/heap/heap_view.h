#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "loopcore/heap/block_cache.h"
#include "loopcore/heap/heap_reader.h"

namespace loopcore::node {

/// The third word of each key of a property that has been seen, which in a symbol is its description and in a string
/// its first characters. Keys are old objects, so this holds until a full GC. Two threads may use it at once, and what
/// one then reads may be wrong.
struct KnownKeys {
  std::array<std::array<std::atomic<Tagged>, 2>, 512> entries{};

  void forget() {
    for (auto& entry : entries) entry[0].store(0, std::memory_order_relaxed);
  }
};

/// Of a property or a variable, or the description of a symbol.
struct Name {
  std::string_view text;
  /// V8's interned string. Only a probe can ask for that, and without it names are compared by their text.
  std::shared_ptr<Tagged> interned;
};

/// The program's own values, for one sample. No getter or Proxy can see this. It reads through the kernel, a block at a
/// time, and is safe in a signal handler. Whatever is not there is zero.
class HeapView {
 public:
  /// The variables of one call that its closures have captured.
  struct Scope {
    Tagged context;
    Tagged description;
    std::size_t count;  ///< Zero for a built-in's, whose values have no names.
  };

  /// False if this V8 does not say how its objects are laid out.
  static bool is_possible();

  /// During a scavenge, objects are followed to where they have moved.
  HeapView(const HeapReader& heap, KnownKeys& keys, bool is_in_scavenge)
      : heap_(heap), is_in_scavenge_(is_in_scavenge), keys_(keys) {}
  /// It has read as much as one sample may, and finds nothing more.
  [[nodiscard]] bool is_spent() const { return blocks_.reads() > (is_in_scavenge_ ? 8 : 1) * kMostReads; }

  Tagged word_at(std::uintptr_t address) { return is_spent() ? 0 : blocks_.word_at(address); }
  Tagged value_at(std::uintptr_t address);
  Tagged field(Tagged object, std::size_t index) {
    return is_object(object) ? value_at(object - 1 + index * kWord) : 0;
  }
  /// Negative unless it is an object.
  int type_of(Tagged value) { return is_object(value) ? static_cast<int>(map_word(value, 1) >> 32U & 0xffffU) : -1; }
  bool is_string(Tagged value) { return is_object(value) && type_of(value) < v8::kSymbolType; }
  bool is_true(Tagged value);
  Tagged shared_of(Tagged function) { return field(function, heap_.function_to_shared()); }
  std::size_t parameters_of(Tagged function) {
    return static_cast<std::size_t>(integer(field(field(shared_of(function), heap_.shared_to_scope()), 2)));
  }
  /// Zero unless it is a function.
  Tagged context_of(Tagged function);

  // Only a plain object's own data properties are seen.
  Tagged property(Tagged object, const Name& name);
  Tagged symbol_property(Tagged object, const Name& description);
  Tagged symbol_entry(Tagged map, const Name& description);
  Tagged captured(Tagged function, const Name& name);
  Tagged element(Tagged array, std::size_t index);

  /// Empty unless it is a context, and is not the global one.
  std::optional<Scope> scope(Tagged context);
  std::optional<Scope> outer(const Scope& inner) { return scope(field(inner.context, 3)); }
  /// It is a whole file's.
  bool is_outermost(const Scope& scope) { return !is_object(field(field(scope.context, 3), 3)); }
  Tagged variable(const Scope& scope, std::size_t index);
  bool is_parameter(const Scope& scope, std::size_t index);

 private:
  static constexpr std::size_t kMostReads = 512;

  Tagged map_word(Tagged object, std::size_t index);
  Tagged third_word_of(Tagged key);
  bool is_named(Tagged key, const Name& name);
  bool is_symbol(Tagged key, const Name& description);
  Tagged find_property(Tagged object, const auto& is_key);
  Tagged find_in_hash_table(Tagged table, const auto& is_key);

  const HeapReader& heap_;
  bool is_in_scavenge_;
  KnownKeys& keys_;
  BlockCache blocks_;
};

}  // namespace loopcore::node
