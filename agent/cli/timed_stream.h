#pragma once

#include <csignal>
#include <exception>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>

#include "agent/core/time.h"

namespace loopscope {

/// Runs one of the agent's streams until its time is up or the user says stop, which is then no failure.
class TimedStream {
 public:
  /// Before any thread is started, because it blocks the signals that mean stop.
  TimedStream();

  struct Outcome {
    Nanos lasted;
    std::exception_ptr failure;  ///< For after what was gathered has been saved.
  };

  /// `stream` runs on another thread. In a terminal, `progress` is shown on stderr after the time so far.
  Outcome run(std::optional<Nanos> length, const std::function<void(std::stop_token)>& stream,
              const std::function<std::string()>& progress) const;

 private:
  sigset_t stop_{};
};

}  // namespace loopscope
