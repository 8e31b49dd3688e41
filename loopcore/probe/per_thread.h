#pragma once

#include <unistd.h>

#include "loopcore/terms/platform.h"

namespace loopcore {

/// Null if another thread has loaded the probe. Only the main thread's pointer is never given to a later one.
inline const void* const main_thread_pointer = platform::thread_id() == getpid() ? __builtin_thread_pointer() : nullptr;

/// A thread-local variable, of which there is one for each type. In a library that dlopen has loaded, each use of a
/// plain one is a call into the loader. The main thread is spared that.
template <class Value>
Value& of_this_thread() {
  static constinit Value of_main{};
  thread_local constinit Value of_other{};
  return __builtin_thread_pointer() == main_thread_pointer ? of_main : of_other;
}

}  // namespace loopcore
