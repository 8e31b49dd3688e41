#pragma once

// What `loopscope top` shows: each loop's figures over the time between two readings.

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "loopscope/v1/service.pb.h"

namespace loopscope::text {

/// Not merely in the same slot.
bool is_same_loop(const v1::Loop& one, const v1::Loop& other);
/// Empty if the loop was not running.
std::optional<double> utilization_between(const v1::Loop& before, const v1::Loop& after);

struct PhaseSymbol {
  const char* phase;
  char letter;
};
inline constexpr std::array<PhaseSymbol, 7> kPhaseSymbols{{{"timers", 't'},
                                                           {"pending", 'n'},
                                                           {"idle_prepare", 'i'},
                                                           {"poll", 'p'},
                                                           {"check", 'c'},
                                                           {"close", 'x'},
                                                           {"startup", 's'}}};
/// In a bar, beside the phases' letters.
inline constexpr char kIdleSymbol = '.';
inline constexpr char kUnknownPhaseSymbol = '?';

/// All its text is printable. A figure that is absent is "-".
struct LoopRow {
  v1::Loop loop;
  std::optional<double> utilization;
  std::string busy;
  std::string bar;  ///< A letter for each sixteenth of the time.
  std::string lateness;
  std::string pool;
  std::string queues;
  std::string blocked;  ///< Empty unless it is: "12 s in timers, cpu: spin (/app/jobs.js:20)".
  /// The heaviest of late, each with its share of the busy time, or empty: "62% GET /search".
  std::string route{};
  std::string function{};
  std::string short_function{};  ///< The same without its file's folders.
};

/// The attached loops, worst first: the longest blocked, then the busiest. One that is new counts from its start.
std::vector<LoopRow> loop_rows(const v1::ListLoopsResponse& before, const v1::ListLoopsResponse& after,
                               const v1::ListIncidentsResponse& open_incidents);

/// For a pipe.
std::string loop_table(const std::vector<LoopRow>& rows);

}  // namespace loopscope::text
