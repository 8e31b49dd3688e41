#include "exporters/pprof/pyroscope.h"

#include <absl/strings/str_replace.h>

#include "exporters/pprof/pprof.h"
#include "pprof/profile.pb.h"

namespace loopscope::pprof {

/// Pyroscope answers for a request as a whole, and a retry would repeat the part that it took.
constexpr std::size_t kProfilesPerRequest = 1;

delivery::Destination pyroscope_at(const delivery::Variable& url, const delivery::Variable& headers) {
  delivery::Destination destination;
  destination.set_url(url, "push.v1.PusherService/Push", "http://localhost:4040");
  destination.headers = delivery::headers_in(headers);
  delivery::lower_proxy_variables();
  return destination;
}

Pyroscope::Pyroscope(const delivery::Destination& destination, std::function<void(const std::string&)> complain)
    : shown_endpoint_(destination.shown_endpoint),
      courier_({"push profiles to " + shown_endpoint_, kMostQueued, kProfilesPerRequest},
               delivery::http_transport(destination, "application/proto"), std::move(complain)) {}

void Pyroscope::add(const v1::BusyProfile& profile) {
  std::map<delivery::Pairs, std::vector<const v1::LabelledStacks*>> loops;
  for (const v1::LabelledStacks& stacks : profile.stacks()) {
    // Without __delta__, Pyroscope may take each profile for a running total.
    delivery::Pairs labels{{"__delta__", "false"},
                           {"__name__", "loop_busy"},
                           {"host", stacks.host()},
                           {"loop", stacks.loop()},
                           {"process", std::to_string(stacks.process())},
                           {"service_name", stacks.service_name()},
                           {"service_version", stacks.service_version()}};
    for (const auto& [key, value] : stacks.resource())
      labels.emplace_back(absl::StrReplaceAll(key, {{".", "_"}}), value);
    std::ranges::sort(labels);
    loops[labels].push_back(&stacks);
  }
  delivery::Courier::Parcels parcels;
  for (const auto& [labels, stacks] : loops) {
    PushRequest request;
    PushRequest::Series& series = *request.add_series();
    for (const auto& [name, value] : labels) {
      if (value.empty()) continue;
      PushRequest::Series::Label& label = *series.add_labels();
      label.set_name(name);
      label.set_value(value);
    }
    series.add_samples()->set_profile(file_of_one_loop(profile, stacks));
    // The newest matter most.
    parcels.emplace(delivery::Courier::Importance{false, profile.end_time().seconds()},
                    delivery::Courier::Parcel{request.SerializeAsString(), 1});
  }
  courier_.add(std::move(parcels));
}

void Pyroscope::describe(v1::PyroscopeHealth& health) {
  const auto [delivered, dropped, problem] = courier_.health();
  health.set_endpoint(shown_endpoint_);
  health.set_pushed_profiles(delivered);
  health.mutable_dropped_profiles()->insert(dropped.begin(), dropped.end());
  health.set_problem(problem);
}

}  // namespace loopscope::pprof
