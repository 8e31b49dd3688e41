#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "agent/ingest/mapped_segment.h"
#include "agent/ingest/untrusted.h"

namespace loopscope {

/// Sees when a loop's jobs begin to wait longer than the threshold for a thread of the pool, and when that is over.
class PoolBacklog {
 public:
  struct Episode {
    Instant start;
    Instant last_seen;
    Nanos longest_wait;
    std::uint32_t most_jobs;
  };

  explicit PoolBacklog(Nanos threshold) : threshold_(threshold) {}

  /// Returns the episode that has just ended, if one has.
  std::optional<Episode> look(Instant at, segment::Segment& untrusted, std::uint32_t recent_jobs);
  [[nodiscard]] const std::optional<Episode>& open() const { return open_; }
  std::optional<Episode> close() { return std::exchange(open_, std::nullopt); }

 private:
  Nanos threshold_;
  std::optional<Episode> open_;
  std::uint32_t most_jobs_ = 0;  ///< Since the pool last had nothing waiting.
};

}  // namespace loopscope
