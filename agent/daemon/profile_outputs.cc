#include "agent/daemon/profile_outputs.h"

#include <set>

#include "agent/api/messages.h"
#include "agent/api/profile_message.h"

namespace loopscope {

ProfileOutputs::ProfileOutputs(const DiagnosisOptions& options, const std::optional<delivery::Destination>& pyroscope,
                               const Complain& complain) {
  if (!options.state_folder.empty())
    store_.emplace(options.state_folder, options.retention, std::bind_front(complain, "profile store failed"));
  if (!pyroscope) return;
  pyroscope_.emplace(*pyroscope, std::bind_front(complain, "push failed"));
  pushes_.emplace(options.push_every, std::bind_front(&ProfileOutputs::push, this));
}

void ProfileOutputs::add(const BusySamples& samples) {
  if (store_) store_->add(samples);
  if (pushes_) pushes_->add(samples);
  const std::lock_guard lock(mutex_);
  for (const BusySample& sample : samples) routes_.add(sample);
  recent_.add(samples, loopcore::now());
}

void ProfileOutputs::add(const Incident& incident) {
  const std::lock_guard lock(mutex_);
  routes_.add(incident);
}

void ProfileOutputs::push(const BusySamples& samples) {
  if (samples.empty()) return;
  BusyStacks stacks;
  for (const BusySample& sample : samples) stacks.add(sample.labels, sample.seen);
  stacks.merge_lighter_than(stacks.whole() / BusySummary::kMostStacks);
  v1::BusyProfile profile;
  // By the agent's own clock, since Pyroscope refuses a time that is far off.
  const Instant end = loopcore::now();
  *profile.mutable_start_time() = to_message(std::clamp(samples.front().at, end - 5min, end));
  *profile.mutable_end_time() = to_message(end);
  add_stacks(stacks, profile);
  pyroscope_.value().add(profile);
}

void ProfileOutputs::describe(v1::ListLoopsResponse& fleet) {
  v1::AgentHealth& health = *fleet.mutable_agent();
  if (pushes_) health.set_dropped_profile_samples(pushes_->dropped());
  if (store_) store_->describe(health);
  if (pyroscope_) pyroscope_->describe(*health.mutable_pyroscope());

  std::set<std::string_view> present;
  for (const v1::Loop& loop : fleet.loops()) present.insert(loop.service_name());
  const std::lock_guard lock(mutex_);
  for (const auto& [name, service] : routes_.services()) {
    if (!present.contains(name)) continue;
    for (const auto& [route, counters] : service.routes) {
      v1::RouteCounters& message = *fleet.add_routes();
      message.set_service_name(name);
      message.set_method(route.method);
      message.set_route(route.pattern);
      message.set_busy_seconds(seconds(counters.busy));
      message.set_stalls(counters.stalls);
    }
  }
}

void ProfileOutputs::add_recent_work(const LoopIdentity& loop, v1::ListLoopsResponse& fleet) {
  const std::lock_guard lock(mutex_);
  const RecentWork::Heaviest heaviest = recent_.of(loop, loopcore::now());
  if (heaviest.samples > 0) label(loop, *fleet.add_recent_work() = to_message(heaviest));
}

}  // namespace loopscope
