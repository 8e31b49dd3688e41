#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>

#include "loopcore/probe/outbox.h"
#include "loopcore/proc/sleep.h"
#include "loopcore/segment/layout.h"
#include "loopcore/segment/samples.h"

namespace loopcore {

/// Describes a sample that is taken now. Empty unless the loop is busy. It is safe in a signal handler.
inline std::optional<segment::SampleHeader> sample_header(const segment::Segment& segment, segment::MessageKind kind) {
  const auto latest = segment.activity.latest();
  if (!latest) return std::nullopt;
  const Instant at = now();
  const segment::Activity activity = latest->as_of(at, segment.parked_until);
  if (activity.state != segment::State::kBusy) return std::nullopt;
  return segment::SampleHeader{.kind = kind,
                               .loop_number = segment.identity.loop_number,
                               .iteration_since = activity.since,
                               .at = at,
                               .busy = activity.busy + (at - activity.since),
                               .phase = static_cast<std::uint32_t>(segment.progress.phase),
                               .microtasks = segment.drained.microtasks};
}

/// For time that has no stack, so that the stacks of the rest do not seem to be all.
inline void send_unexplained(const Outbox& outbox, segment::SampleHeader header) {
  header.kind = segment::MessageKind::kScriptStack;
  outbox.send(header);
}

inline void report_check(segment::Segment& segment, segment::FailedCheck check, bool has_failed) {
  if (has_failed) {
    segment.failed_checks |= check;
  } else {
    segment.failed_checks &= ~std::uint64_t{check};
  }
}

/// One sample's frames of a host's own code.
class HostFrames {
 public:
  virtual ~HostFrames() = default;

  /// From the thread's registers, while it stands still. False if there are none. It is safe in a signal handler.
  virtual bool read(const segment::NativeStack& thread) = 0;
  /// For a thread that may have moved on during read().
  [[nodiscard]] virtual bool is_unchanged(const segment::NativeStack& thread) const = 0;
  /// Where on the stack the native call that they have made begins, or zero.
  [[nodiscard]] virtual std::uintptr_t native_until() const = 0;
  /// For an errand.
  virtual void send(const Outbox& outbox, const segment::SampleHeader& header) = 0;
};

/// A host whose native code says which request it is working for.
class RequestSource {
 public:
  /// While the loop's thread stands still. It is safe in a signal handler.
  virtual void read(segment::RequestText& request) const = 0;

 protected:
  ~RequestSource() = default;
};

/// A host that runs code of its own. The helper thread calls it with link_mutex held, and never waits for the loop's
/// thread.
class StackSource {
 public:
  [[nodiscard]] virtual bool can_read_frames() const = 0;
  virtual std::unique_ptr<HostFrames> new_frames() = 0;
  /// Has the host look at its own queues when it next can. With a header, it takes a stack there too.
  virtual void interrupt(const segment::SampleHeader* stack_for, const Outbox& outbox) = 0;
  /// Sends what has come of that. True if something may still come.
  virtual bool collect() = 0;
  [[nodiscard]] virtual bool is_in_debugger(const Sleep& sleep) const = 0;

 protected:
  ~StackSource() = default;
};

}  // namespace loopcore
