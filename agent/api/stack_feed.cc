#include "agent/api/stack_feed.h"

#include "agent/api/messages.h"

namespace loopscope {

v1::ProfileReport StackFeed::take(Client& client) {
  std::unique_lock lock(clients_.mutex);
  const std::vector<SampleSeen> samples = std::exchange(client.untaken, {});
  lock.unlock();
  if (samples.size() == kMostUntaken) clients_.changed();

  v1::ProfileReport report;
  std::map<LoopRef, v1::Profile*> profiles;
  for (const SampleSeen& sample : samples) {
    v1::Profile*& profile = profiles[sample.loop];
    if (profile == nullptr) label(*sample.loop, *(profile = report.add_profiles()));
    if (sample.stack) {
      *profile->add_stacks() = to_message(WeightedStack{sample.stack, 1, sample.weight});
    } else {
      profile->set_samples(profile->samples() + 1);
      profile->set_seconds(profile->seconds() + seconds(sample.weight));
    }
  }
  return report;
}

void StackFeed::add(const SampleSeen& sample) {
  bool has_paused_any = false;
  std::unique_lock lock(clients_.mutex);
  for (Client& client : clients_.all) {
    if (client.untaken.size() == kMostUntaken || !client.filter.matches(*sample.loop)) continue;
    client.untaken.push_back(sample);
    has_paused_any |= client.untaken.size() == kMostUntaken;
  }
  lock.unlock();
  if (has_paused_any) clients_.changed();
}

void StackFeed::add_wishes(ClientWishes& wishes) const {
  const std::lock_guard lock(clients_.mutex);
  for (const Client& client : clients_.all) {
    if (client.untaken.size() < kMostUntaken) wishes.profiles.push_back(client.filter);
  }
}

}  // namespace loopscope
