#pragma once

// A descriptor from a probe may be of a hung network or FUSE mount, where even fstat() and close() never return.

#include <functional>

#include "agent/core/future.h"
#include "agent/core/samples.h"

namespace loopscope {

/// Runs `work` on a thread that nothing joins, so it must own what it uses.
void run_detached(std::function<void()> work);

template <class Work>
auto detached(Work work) {
  return future_of(&run_detached, std::move(work));
}

/// Letting go of it never waits.
PassedFile passed_file(int untrusted_descriptor);

inline int number_of(const PassedFile& file) { return file ? *file : -1; }

}  // namespace loopscope
