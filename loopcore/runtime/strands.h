#pragma once

#include "loopcore/probe/stack_source.h"
#include "loopcore/request.h"

namespace loopcore::detail {

/// Finds the request of the coroutine that is running on the thread which made this.
class Strands final : public RequestSource {
 public:
  void read(segment::RequestText& request) const override;

 private:
  Strand* const* running_ = &running_strand;
};

}  // namespace loopcore::detail
