#include "agent/model/stack_feed.h"

#include "agent/ingest/refusal.h"

namespace loopscope {

StackFeed::Subscription::Subscription(StackFeed& feed, const v1::ListLoopsRequest& which) : feed_(feed) {
  const std::lock_guard lock(feed_.mutex_);
  if (feed_.clients_.size() >= kMostClients) {
    throw Refusal(Refusal::kLimit, std::to_string(kMostClients) + " profiles are being taken already");
  }
  client_ = feed_.clients_.insert(feed_.clients_.end(), {which});
}

StackFeed::Subscription::~Subscription() {
  const std::lock_guard lock(feed_.mutex_);
  feed_.clients_.erase(client_);
}

v1::ProfileReport StackFeed::Subscription::take() {
  const std::lock_guard lock(feed_.mutex_);
  v1::ProfileReport report;
  for (auto& [key, watched] : client_->loops) {
    if (!watched.news.loop().empty()) *report.add_profiles() = std::exchange(watched.news, {});
  }
  client_->untaken = 0;
  return report;
}

bool StackFeed::wants(const LoopIdentity& loop) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(clients_, [&](const Client& client) {
    return client.untaken < kMostUntaken && matches(client.which, loop.process.service_name, loop.loop);
  });
}

void StackFeed::pulse_seen(const LoopIdentity& loop, Instant at) {
  count(loop, at, &Watched::last_pulse, [this](v1::Profile& news) {
    news.set_samples(news.samples() + 1);
    news.set_seconds(news.seconds() + seconds(interval_));
  });
}

void StackFeed::stack_seen(const LoopIdentity& loop, const StackSample& sample) {
  if (sample.is_afterwards || sample.stack.frames().empty()) return;
  count(loop, sample.at, &Watched::last_stack, [&](v1::Profile& news) {
    v1::Stack& stack = *news.add_stacks() = sample.stack;
    stack.set_samples(1);
    stack.set_seconds(seconds(interval_));
  });
}

void StackFeed::count(const LoopIdentity& loop, Instant at, Instant Watched::*last,
                      const std::function<void(v1::Profile&)>& add) {
  const std::lock_guard lock(mutex_);
  for (Client& client : clients_) {
    if (client.untaken >= kMostUntaken || !matches(client.which, loop.process.service_name, loop.loop)) continue;
    Watched& watched = client.loops[{loop.process.service_name, loop.slot}];
    // A process that was stopped answers all that it was asked meanwhile at once, from one place.
    if (std::chrono::abs(at - watched.*last) < interval_ / 8) continue;
    watched.*last = at;
    loop.label(watched.news);
    add(watched.news);
    ++client.untaken;
  }
}

}  // namespace loopscope
