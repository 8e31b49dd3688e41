#pragma once

// Sees a thread go to sleep in Atomics.wait, and changes nothing that JavaScript can see. V8 has no callback for that,
// so its imports of the C library's waits are redirected.

namespace loopcore::node {

class SleepObserver {
 public:
  /// For every wait of V8 and Node on this thread. They may hold any lock, so it must not call them. True if it wants
  /// to hear of the end.
  virtual bool going_to_sleep() = 0;
  virtual void woke() = 0;

 protected:
  ~SleepObserver() = default;
};

/// For the calling thread. Null ends it.
void observe_sleeps(SleepObserver* observer);

}  // namespace loopcore::node
