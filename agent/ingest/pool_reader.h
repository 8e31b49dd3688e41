#pragma once

#include "agent/core/pool.h"
#include "agent/ingest/untrusted.h"

namespace loopscope {

/// Reads the part of a segment that is about the thread pool.
class PoolReader {
 public:
  PoolReader(segment::PoolWatch& untrusted, Instant attached_at, Nanos clock_ahead);

  void read(segment::PoolWatch& untrusted, Instant at, PoolReading& reading);
  /// That reading's kinds, each name once, with all their thread time so far.
  [[nodiscard]] std::vector<JobFigures> totals(const PoolReading& reading) const;

 private:
  using Watch = segment::PoolWatch;

  struct Kind {
    std::uint64_t started = 0;
    Nanos finished{};
    Nanos thread_time{};
  };
  struct Note {
    std::uint64_t id = 0;
    Nanos thread_time{};
  };
  using Notes = std::array<Note, Watch::kNotes>;

  bool read_counts(Watch& untrusted, Instant at, PoolReading& reading);
  void read_threads(const Watch& untrusted, Instant at, PoolReading& reading, Notes& notes) const;
  void read_notes(const Watch& untrusted, const Notes& notes, PoolReading& reading);

  Instant attached_at_;
  Nanos clock_ahead_;
  std::vector<Kind> kinds_;
  std::vector<Note> notes_;
  bool has_past_;  ///< The time of jobs from before this agent must not seem to be of its first reading.
};

}  // namespace loopscope
