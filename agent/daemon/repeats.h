#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include "agent/core/incident.h"

namespace loopscope {

/// Sums up the short stalls of a group that the log has lately had in full.
class Repeats {
 public:
  struct Sum {
    std::string group;
    Incident last;
    std::uint64_t count = 0;
    Nanos total{};
    Nanos longest{};
  };

  /// `report` is called on a thread of this, a few seconds after the first of a sum, and at the end.
  explicit Repeats(std::function<void(const Sum&)> report);

  /// False if it must be logged in full, as must the rest of one that `was_logged`. Only one that has ended is counted.
  bool take(const std::string& group, const Incident& incident, bool was_logged);

 private:
  void run(const std::stop_token& stop);

  std::function<void(const Sum&)> report_;
  std::map<std::string, Instant> logged_at_;
  std::mutex mutex_;
  std::condition_variable_any has_sums_;
  std::map<std::string, Sum> sums_;
  std::jthread thread_{[this](const std::stop_token& stop) { run(stop); }};
};

}  // namespace loopscope
