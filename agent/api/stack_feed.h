#pragma once

#include "agent/api/clients.h"
#include "agent/core/events.h"
#include "loopscope/v1/report.pb.h"

namespace loopscope {

/// Hands the stacks of busy loops to the clients that are profiling them.
class StackFeed {
 public:
  static constexpr std::size_t kMostClients = 8;
  /// For a client that has stopped reading. Past it, that client's profile is paused.
  static constexpr std::size_t kMostUntaken = 2048;

  struct Client {
    LoopFilter filter;
    std::vector<SampleSeen> untaken{};
  };

  explicit StackFeed(std::function<void()> changed)
      : clients_{kMostClients, " profiles are being taken already", std::move(changed)} {}

  Subscription<Client> subscribe(LoopFilter filter) { return {clients_, {std::move(filter)}}; }
  /// What has come since the last call.
  v1::ProfileReport take(Client& client);

  void add(const SampleSeen& sample);
  void add_wishes(ClientWishes& wishes) const;

 private:
  Clients<Client> clients_;
};

}  // namespace loopscope
