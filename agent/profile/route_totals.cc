#include "agent/profile/route_totals.h"

#include <set>

namespace loopscope {

void RouteTotals::add(const BusySample& sample) {
  if (sample.labels.route.pattern.empty()) return;
  Nanos& busy = counters_of(sample.labels.service_name, sample.labels.route).busy;
  busy = bounded(busy + sample.seen.weight);
}

void RouteTotals::add(const Incident& incident) {
  if (incident.kind != IncidentKind::kStall || incident.state == Outcome::kOpen) return;
  std::set<Counters*> blamed;
  const auto note = [&](const std::optional<Request>& request) {
    if (request && !request->route.empty())
      blamed.insert(&counters_of(incident.loop->process.service_name, request->as_route()));
  };
  note(incident.request);
  for (const Blocker& blocker : incident.blame) note(blocker.request);
  for (Counters* counters : blamed) ++counters->stalls;
}

RouteTotals::Counters& RouteTotals::counters_of(const std::string& service_name, Route route) {
  if (services_.size() == kMostServices && !services_.contains(service_name))
    services_.erase(std::ranges::min_element(services_, {}, [](const auto& entry) { return entry.second.last_used; }));
  Service& service = services_[service_name];
  service.last_used = ++uses_;
  if (service.routes.size() >= kMostRoutes && !service.routes.contains(route)) route = {"other", "other"};
  return service.routes[route];
}

}  // namespace loopscope
