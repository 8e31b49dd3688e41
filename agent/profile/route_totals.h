#pragma once

#include <map>

#include "agent/core/busy_sample.h"
#include "agent/core/incident.h"

namespace loopscope {

/// The counters of each service's routes, which become labels of metrics and so must be few.
class RouteTotals {
 public:
  static constexpr std::size_t kMostRoutes = 50;
  static constexpr std::size_t kMostServices = 256;

  struct Counters {
    Nanos busy{};
    std::uint64_t stalls = 0;
  };
  struct Service {
    std::map<Route, Counters> routes;
    std::uint64_t last_used = 0;
  };

  void add(const BusySample& sample);
  /// A stall that is over counts once for each route that it blames.
  void add(const Incident& incident);

  [[nodiscard]] const std::map<std::string, Service>& services() const { return services_; }

 private:
  Counters& counters_of(const std::string& service_name, Route route);

  std::map<std::string, Service> services_;
  std::uint64_t uses_ = 0;
};

}  // namespace loopscope
