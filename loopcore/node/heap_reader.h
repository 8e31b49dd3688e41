#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "loopcore/node/source_maps.h"
#include "loopcore/node/v8_api.h"
#include "loopcore/segment/samples.h"

namespace loopcore::node {

/// A word of V8's heap or stack: a small integer, or an object's address plus one.
using Tagged = std::uintptr_t;

// Indices of words, in an array and in its elements.
inline constexpr std::size_t kArrayElements = 2;
inline constexpr std::size_t kArrayLength = 3;
inline constexpr std::size_t kFirstElement = 2;

constexpr bool is_object(Tagged word) { return (word & 3U) == 1; }
inline Tagged tagged(napi_value value) { return *reinterpret_cast<const Tagged*>(value); }

/// Reads JavaScript frames from outside, while their thread is in a native call and V8 can answer no question.
///
/// It calls nothing of V8, and every read from another thread goes through the kernel. So if the thread moves on
/// meanwhile, the result may be wrong, but nothing can crash. The caller must check that it did not.
class HeapReader {
 public:
  /// Finds where this version of V8 keeps things, by looking for what is known of `landmark`: a function of that name,
  /// which has called the addon. Empty if anything is not as expected.
  static std::optional<HeapReader> calibrate(v8::Isolate* isolate, napi_value landmark, std::string_view name);

  /// Zero unless JavaScript has called into C++. Otherwise it changes with the caller's depth.
  [[nodiscard]] std::uintptr_t exit_frame() const;

  /// The same for the isolate's own thread, with no system call.
  [[nodiscard]] const Tagged* own_exit_frame() const {
    return *reinterpret_cast<const Tagged* const*>(exit_frame_field_);  // NOLINT(performance-no-int-to-ptr)
  }

  /// The innermost first. It takes microseconds, and its result stays good until the next GC.
  static std::vector<Tagged> functions_above(std::uintptr_t exit_frame);
  /// False unless JavaScript has called a built-in such as JSON.parse there.
  bool describe_builtin(std::uintptr_t exit_frame, segment::ScriptFrame& frame) const;
  /// Adds to the `count` frames that are there, and returns the new count. A line is that of the function's call of the
  /// frame before it if its source has only one, and otherwise that of its definition.
  std::size_t describe(std::span<const Tagged> functions, std::span<segment::ScriptFrame> frames, std::size_t count,
                       SourceMaps& scripts);
  /// For `count` exact frames from just after a built-in returned, and the owners of the innermost. If one of those
  /// calls it in one place, the stack becomes what it was during that call. Returns the new count.
  std::size_t put_back_call(segment::ScriptFrame builtin, std::span<const Tagged> owners,
                            std::span<segment::ScriptFrame> frames, std::size_t count);
  /// After a description that turned out to be unsound.
  void forget_positions() { positions_.clear(); }

  // ScriptFrame::definition, from a v8::StackFrame that has not yet been asked for its location. Its owner is its
  // function's description, an old object, or its script if the function is only just being entered.
  static Tagged owner_of(napi_value frame);
  [[nodiscard]] std::optional<std::uint64_t> definition_of_owner(Tagged owner) const;
  [[nodiscard]] bool is_at_entry(napi_value frame) const;
  [[nodiscard]] std::uint64_t definition_at_entry(napi_value frame) const;

  /// As UTF-8, up to about `most` bytes. Empty unless it is a string.
  static std::string text(Tagged string, std::size_t most);
  /// Zero past its end.
  static Tagged element(Tagged array, std::size_t index);

 private:
  struct Position {
    std::uint32_t line;
    std::uint32_t column;
  };
  struct Definition {
    Tagged name = 0;
    std::int64_t start = -1;  ///< Offsets into the script's source.
    std::int64_t end = -1;
  };

  [[nodiscard]] Definition definition_of(Tagged shared) const;
  bool describe(Tagged shared, segment::ScriptFrame& frame, SourceMaps* scripts, segment::ScriptFrame* callee);
  Position position_in(Tagged script, const segment::ScriptName& name, std::int64_t offset);
  bool find_function_fields(Tagged function, Tagged script_name);
  bool find_exit_frame_field(v8::Isolate* isolate, Tagged function);

  std::uintptr_t exit_frame_field_ = 0;  ///< An address in the isolate. The next three are indices of words.
  std::size_t function_to_shared_ = 0;
  std::size_t shared_to_script_ = 0;
  std::size_t shared_to_scope_ = 0;
  Tagged shared_map_ = 0;
  Tagged script_map_ = 0;
  Tagged scope_map_ = 0;
  bool has_positions_first_ = false;

  std::map<std::tuple<std::string, std::uint32_t, std::int64_t>, Position> positions_;
};

}  // namespace loopcore::node
