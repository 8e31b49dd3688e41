#pragma once

// Times as users type them. Each function throws std::invalid_argument, with a message that says how to write one.

#include <absl/time/time.h>

#include <optional>
#include <string>

#include "agent/core/time.h"

namespace loopscope {

struct TimeSpan {
  std::optional<WallTime> since;
  std::optional<WallTime> until;
};

/// Reads "15m", "03:05", "3am", "yesterday 03:05", "2027-03-14", "2027-03-14 03:05" and RFC 3339.
class Moments {
 public:
  explicit Moments(WallTime now = std::chrono::system_clock::now(), absl::TimeZone zone = local_zone())
      : now_(now), zone_(zone) {}

  /// Either may be empty. A time of day alone is the latest that has been or, for `until`, the first after `since`. A
  /// day alone includes all of it, and so does an hour that the clocks repeat.
  [[nodiscard]] TimeSpan span(const std::string& since, const std::string& until) const;
  /// What `since` is compared with: "START..END", a start, or a duration, which is how much earlier it starts.
  [[nodiscard]] TimeSpan earlier_span(const std::string& text, WallTime since) const;
  [[nodiscard]] WallTime now() const { return now_; }

 private:
  static absl::TimeZone local_zone();
  /// `after` is the start of the span that it ends, if it ends one that has a start.
  [[nodiscard]] WallTime parse(const std::string& text, bool is_end, std::optional<WallTime> after) const;

  WallTime now_;
  absl::TimeZone zone_;
};

}  // namespace loopscope
