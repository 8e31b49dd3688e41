#pragma once

#include <algorithm>
#include <atomic>
#include <map>

#include "loopcore/heap/code_positions.h"
#include "loopcore/heap/script_text.h"
#include "loopcore/heap/source_maps.h"

namespace loopcore::node {

/// Gives a walked stack its names and lines. It remembers them by address, so it must forget at each full GC.
class FrameNamer {
 public:
  /// `gc_epoch` grows as each GC begins and ends.
  FrameNamer(const HeapReader& heap, const CodeRanges& code, const CodePositions& positions, SourceMaps& source_maps,
             const std::atomic<std::uint32_t>& gc_epoch)
      : heap_(heap), code_(code), positions_(positions), source_maps_(source_maps), gc_epoch_(gc_epoch) {}

  /// The innermost first. Empty if one cannot be read, since its caller would seem to have been running.
  std::vector<segment::ScriptFrame> name(const WalkedStack& stack);
  /// Whether the last stack that it named had this function inlined.
  [[nodiscard]] bool was_inlined(Tagged shared) const { return std::ranges::count(inlined_, shared) > 0; }
  void forget();

 private:
  struct Named {
    segment::ScriptFrame frame{};  ///< A built-in's has only its function.
    bool is_builtin = false;
    bool is_at_entry = false;
    std::optional<Script::Call> call{};
    Tagged script = 0;
  };

  std::vector<Site> sites_of(const WalkedStack& stack, bool& is_in_callee);
  const std::vector<Site>& compiled(std::uintptr_t pc, const WalkedFrame& frame);
  std::optional<Named> find(const Site& site);
  std::optional<Named> read(const Site& site);

  HeapReader heap_;
  const CodeRanges& code_;
  CodePositions positions_;
  SourceMaps& source_maps_;
  const std::atomic<std::uint32_t>& gc_epoch_;
  std::uint32_t epoch_of_cache_ = 0;
  std::vector<Tagged> inlined_;
  LineIndex lines_;
  std::map<std::pair<std::uintptr_t, Tagged>, std::vector<Site>> compiled_;
  std::map<std::pair<Tagged, std::int64_t>, Site> interpreted_;
  std::map<Site, Named> named_;
};

}  // namespace loopcore::node
