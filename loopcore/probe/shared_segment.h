#pragma once

#include <memory>

#include "loopcore/probe/guest_descriptor.h"
#include "loopcore/segment/layout.h"

namespace loopcore {

/// The probe's end of a segment: a sealed memfd and its mapping.
class SharedSegment {
 public:
  /// Throws AttachError.
  SharedSegment();
  SharedSegment(const SharedSegment&) = delete;
  SharedSegment& operator=(const SharedSegment&) = delete;

  segment::Segment& operator*() const { return *segment_; }
  segment::Segment* operator->() const { return segment_.get(); }
  [[nodiscard]] const std::shared_ptr<segment::Segment>& mapping() const { return segment_; }
  [[nodiscard]] int descriptor() const { return memfd_.get(); }

  /// For a forked child: its writes then go to memory of its own, not into its parent's figures.
  void make_private();

 private:
  GuestDescriptor memfd_;
  std::shared_ptr<segment::Segment> segment_;
};

}  // namespace loopcore
