#pragma once

// A descriptor from a probe may be of a hung network or FUSE mount, where even fstat() and close() never return.

#include <functional>
#include <future>
#include <memory>

#include "agent/core/samples.h"

namespace loopscope {

/// Runs `work` on a thread that nothing joins, so it must own what it uses.
void run_detached(std::function<void()> work);

/// The future may be dropped before it is ready.
template <class Work>
auto detached(Work work) {
  const auto task = std::make_shared<std::packaged_task<decltype(work())()>>(std::move(work));
  auto result = task->get_future();
  run_detached([task] { (*task)(); });
  return result;
}

/// Letting go of it never waits.
PassedFile passed_file(int untrusted_descriptor);

inline int number_of(const PassedFile& file) { return file ? *file : -1; }

}  // namespace loopscope
