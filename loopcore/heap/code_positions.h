#pragma once

#include <functional>

#include "loopcore/heap/stack_walk.h"

namespace loopcore::node {

/// A place in a function.
struct Site {
  Tagged shared;
  std::int64_t offset = -1;  ///< Into its script's source. Negative if it is not known.
  bool is_awaiting = false;

  auto operator<=>(const Site&) const = default;
};

/// Finds where in the source a frame is, from the tables that V8 keeps for its own stack traces and profiler. Node asks
/// V8 to give every instruction a position there.
class CodePositions {
 public:
  /// Tries each layout until it finds the right offset for a frame. Empty if anything is not as expected.
  static std::optional<CodePositions> calibrate(const HeapReader& heap, const CodeRanges& code,
                                                const WalkedFrame& frame,
                                                const std::function<bool(std::int64_t offset)>& is_right);
  /// With no known frame to go by: the layout by which the tables of these frames' functions make the most sense.
  static std::optional<CodePositions> fitting(const HeapReader& heap, std::span<const WalkedFrame> frames);

  /// For a pc in compiled code: inlined functions, the innermost first, and then the one that it was compiled for.
  /// Empty if it is not JavaScript's, or is baseline code of another frame.
  [[nodiscard]] std::vector<Site> in_compiled(std::uintptr_t pc, const WalkedFrame& frame) const;
  /// Its offset is not known unless the frame is interpreted.
  [[nodiscard]] Site in_bytecode(const WalkedFrame& frame) const;
  [[nodiscard]] Site at_await(WalkedFrame frame) const;

 private:
  explicit CodePositions(const HeapReader& heap) : heap_(heap) {}

  static std::vector<CodePositions> each_layout(const HeapReader& heap);
  [[nodiscard]] std::optional<std::int64_t> reach_of_table(Tagged bytecode) const;
  [[nodiscard]] std::uint64_t position_at(Tagged table, std::int64_t code_offset) const;
  [[nodiscard]] Site in_bytecode(const WalkedFrame& frame, std::int64_t code_offset) const;
  [[nodiscard]] std::vector<Site> in_optimized(Tagged deoptimization, std::uint64_t position) const;

  HeapReader heap_;
  mutable Tagged instructions_map_ = 0;  ///< Once it has been seen. It never moves.
  std::size_t bytecode_to_table_ = 0;    ///< The index of a word.
  unsigned flags_of_an_entry_ = 0;       ///< How many bits they take.
};

}  // namespace loopcore::node
