#pragma once

#include <sys/types.h>

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "agent/launch/signal_witness.h"
#include "loopcore/terms/descriptor.h"

namespace loopscope {

/// A program that is run as if this process were not in between: it keeps the standard streams, the terminal, the
/// signal mask and the limits, and gets each signal that is sent to this process once.
class Child {
 public:
  /// Must come before any thread starts. The command waits for start().
  explicit Child(const std::vector<std::string>& command);

  /// False if the command could not be run, of which it has told the user.
  bool start();
  /// Returns when it has exited.
  void wait();
  /// Dies of the child's signal, or returns its exit status.
  [[nodiscard]] int exit_likewise() const;

 private:
  sigset_t forwarded_{};
  pid_t pid_ = 0;
  loopcore::Descriptor to_child_;
  std::optional<SignalWitness> witness_;
};

}  // namespace loopscope
