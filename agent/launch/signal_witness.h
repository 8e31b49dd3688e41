#pragma once

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <string>

#include "loopcore/terms/descriptor.h"

namespace loopscope {

/// A signal does not say whether it was sent to one process or to its whole group. So a small process stands in the
/// same group, and can be asked whether it got the signal too.
class SignalWitness {
 public:
  /// With signals blocked, and before any thread starts. Its command line has `command`, so that it also gets what
  /// pkill sends to all whose command lines do.
  explicit SignalWitness(const std::string& command);
  SignalWitness(const SignalWitness&) = delete;
  SignalWitness& operator=(const SignalWitness&) = delete;
  ~SignalWitness();

  /// To be asked about each signal, or it would still have that one the next time.
  bool also_got(const siginfo_t& signal);

 private:
  pid_t pid_ = 0;
  loopcore::Descriptor socket_;
};

}  // namespace loopscope
