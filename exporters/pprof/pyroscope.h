#pragma once

#include "exporters/delivery/courier.h"
#include "loopscope/v1/report.pb.h"

namespace loopscope::pprof {

/// Throws std::invalid_argument.
delivery::Destination pyroscope_at(const delivery::Variable& url, const delivery::Variable& headers);

/// Pushes profiles to Grafana Pyroscope, one for each loop.
class Pyroscope {
 public:
  static constexpr std::size_t kMostQueued = 512;

  /// `complain` hears each new problem, on any thread.
  Pyroscope(const delivery::Destination& destination, std::function<void(const std::string&)> complain);

  /// It needs only its times and stacks, and never waits for the backend.
  void add(const v1::BusyProfile& profile);
  void describe(v1::PyroscopeHealth& health);

 private:
  std::string shown_endpoint_;
  delivery::Courier courier_;
};

}  // namespace loopscope::pprof
