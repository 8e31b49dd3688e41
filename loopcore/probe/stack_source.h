#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>

#include "loopcore/probe/outbox.h"
#include "loopcore/segment/layout.h"
#include "loopcore/segment/samples.h"

namespace loopcore {

/// Where a thread sleeps, as the kernel tells it without disturbing the thread.
struct Sleep {
  std::int64_t system_call;
  std::uintptr_t stack_pointer;
  std::uintptr_t pc;
  std::uint64_t first_argument = 0;

  bool operator==(const Sleep&) const = default;
};

/// Describes a sample that is taken now. Empty unless the loop is busy. It is safe in a signal handler.
inline std::optional<segment::SampleHeader> sample_header(const segment::Segment& segment, segment::MessageKind kind) {
  const auto latest = segment.activity.latest();
  if (!latest) return std::nullopt;
  const Instant at = now();
  const segment::Activity activity = latest->as_of(at, segment.parked_until);
  if (activity.state != segment::State::kBusy) return std::nullopt;
  return segment::SampleHeader{kind, segment.identity.loop_number, activity.since, at};
}

inline void report_check(segment::Segment& segment, segment::FailedCheck check, bool has_failed) {
  if (has_failed) {
    segment.failed_checks |= check;
  } else {
    segment.failed_checks &= ~std::uint64_t{check};
  }
}

/// A host's own way of taking stacks. The helper thread calls it with link_mutex held, and never waits for the loop's
/// thread.
class StackSource {
 public:
  /// Asks for one. False if the host's code is not running, so that only a native stack can say anything.
  virtual bool ask() = 0;
  /// Follows ask() if the stack must be of this moment, even though a short native call is holding up the answer.
  virtual void sample_now(const Outbox& outbox) = 0;
  /// Sends what has come of that. True if something may still come.
  virtual bool collect(const Outbox& outbox) = 0;
  [[nodiscard]] virtual bool is_in_debugger(const Sleep& sleep) const = 0;

 protected:
  ~StackSource() = default;
};

}  // namespace loopcore
