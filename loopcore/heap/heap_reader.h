#pragma once

#include <optional>

#include "loopcore/heap/heap_objects.h"

namespace loopcore::node {

/// Knows where this version of V8 keeps what describes a function. Its closures share that, in an object which is
/// called `shared` here and which only a full GC moves.
class HeapReader {
 public:
  struct Definition {
    Tagged name = 0;
    std::int64_t start = -1;  ///< Of its parameters, as an offset into its script's source.
  };

  /// Learns it from any function of JavaScript that has run. `exit_frame_field` is where the isolate keeps
  /// exit_frame(). Empty if anything is not as expected.
  static std::optional<HeapReader> of(Tagged function, std::uintptr_t exit_frame_field);

  /// Zero unless JavaScript has called into C++. Then it is the frame through which it did.
  [[nodiscard]] std::uintptr_t exit_frame() const { return read_at<std::uintptr_t>(exit_frame_field_); }
  /// Where the isolate's own thread finds that, with no system call.
  [[nodiscard]] const std::uintptr_t* exit_frame_field() const {
    return reinterpret_cast<const std::uintptr_t*>(exit_frame_field_);  // NOLINT(performance-no-int-to-ptr)
  }

  // Indices of words.
  [[nodiscard]] std::size_t function_to_shared() const { return function_to_shared_; }
  [[nodiscard]] std::size_t shared_to_scope() const { return shared_to_scope_; }
  [[nodiscard]] std::size_t scope_to_names() const { return has_positions_first_ ? 6 : 4; }

  [[nodiscard]] Tagged shared_of(Tagged function) const { return field(function, function_to_shared_); }
  [[nodiscard]] bool is_shared(Tagged object) const { return map_of(object) == shared_map_; }
  /// Zero for a built-in or a native function.
  [[nodiscard]] Tagged script_of(Tagged shared) const;
  [[nodiscard]] std::string name_of_builtin(Tagged shared) const;
  [[nodiscard]] Definition definition_of(Tagged shared) const;
  /// As in its definition, but also of a function that has never run.
  [[nodiscard]] std::int64_t start_of(Tagged shared) const;
  /// Its `length`: how many parameters it needs.
  [[nodiscard]] std::uint16_t length_of(Tagged shared) const {
    return static_cast<std::uint16_t>(field(shared, shared_to_script_ + 1));
  }

 private:
  std::uintptr_t exit_frame_field_ = 0;  ///< An address in the isolate. The next three are indices of words.
  std::size_t function_to_shared_ = 0;
  std::size_t shared_to_script_ = 0;
  std::size_t shared_to_scope_ = 0;
  Tagged shared_map_ = 0;
  Tagged script_map_ = 0;
  Tagged scope_map_ = 0;
  bool has_positions_first_ = v8::scope_fixed_fields > 3;
};

}  // namespace loopcore::node
