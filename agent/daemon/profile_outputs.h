#pragma once

#include "agent/daemon/options.h"
#include "agent/profile/recent_work.h"
#include "agent/profile/route_totals.h"
#include "agent/store/profile_store.h"
#include "exporters/pprof/pyroscope.h"
#include "loopscope/v1/service.pb.h"

namespace loopscope {

/// Where busy samples go: the store, Pyroscope, the counters of routes and each loop's recent work. No method waits for
/// a disk or a backend.
class ProfileOutputs {
 public:
  using Complain = std::function<void(const char* what, const std::string& why)>;

  /// Without a state folder there is no store.
  ProfileOutputs(const DiagnosisOptions& options, const std::optional<delivery::Destination>& pyroscope,
                 const Complain& complain);

  void add(const BusySamples& samples);
  void add(const Incident& incident);
  /// Adds the routes of its loops' services, and this part of the agent's health.
  void describe(v1::ListLoopsResponse& fleet);
  void add_recent_work(const LoopIdentity& loop, v1::ListLoopsResponse& fleet);

  ProfileStore& store() { return store_.value(); }

 private:
  void push(const BusySamples& samples);

  std::optional<ProfileStore> store_;
  std::optional<pprof::Pyroscope> pyroscope_;
  std::optional<SampleBatches> pushes_;
  std::mutex mutex_;  ///< For the next two.
  RouteTotals routes_;
  RecentWork recent_;
};

}  // namespace loopscope
