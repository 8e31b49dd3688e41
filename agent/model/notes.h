#pragma once

// What an agent leaves in a segment, so that the next one carries on with the same labels and counters.

#include <cstdint>
#include <optional>

#include "agent/model/totals.h"

namespace loopscope {

/// A loop's labels within its service. Loop 0 is the main one.
struct Slot {
  std::uint32_t process;
  std::uint32_t loop;

  auto operator<=>(const Slot&) const = default;
};

/// The part that changes.
struct Bookmark {
  std::uint64_t stalls_read;
  std::uint64_t late_timers_read;
  AgentTotals totals;
};

struct Notes {
  Bookmark bookmark;
  Slot slot;
  Totals offset;  ///< The slot's counters minus this loop's own.
};

/// Empty if no agent has seen the segment. The probe could have forged them, which can harm only its own figures.
std::optional<Notes> read_notes(const segment::Segment& untrusted);
void write_notes(segment::Segment& segment, const Notes& notes);
void write_bookmark(segment::Segment& segment, const Bookmark& bookmark);

}  // namespace loopscope
