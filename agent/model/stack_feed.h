#pragma once

#include <list>
#include <map>
#include <mutex>

#include "agent/model/loop_identity.h"
#include "agent/symbols/stack_sample.h"
#include "loopscope/v1/service.pb.h"

namespace loopscope {

/// Hands the stacks of busy loops to the clients that are profiling them.
class StackFeed {
  struct Client;

 public:
  static constexpr std::size_t kMostClients = 8;
  /// For a client that has stopped reading. Past it, that client's profile is paused.
  static constexpr std::size_t kMostUntaken = 2048;

  /// Each sample stands for `interval`.
  explicit StackFeed(Nanos interval) : interval_(interval) {}

  class Subscription {
   public:
    /// Throws Refusal.
    Subscription(StackFeed& feed, const v1::ListLoopsRequest& which);
    Subscription(const Subscription&) = delete;
    Subscription& operator=(const Subscription&) = delete;
    ~Subscription();

    /// What has come since the last call.
    v1::ProfileReport take();

   private:
    StackFeed& feed_;
    std::list<Client>::iterator client_;
  };

  [[nodiscard]] bool wants(const LoopIdentity& loop) const;
  /// The probe found its loop busy. A stack may follow.
  void pulse_seen(const LoopIdentity& loop, Instant at);
  void stack_seen(const LoopIdentity& loop, const StackSample& sample);

 private:
  struct Watched {
    v1::Profile news;
    Instant last_pulse;
    Instant last_stack;
  };
  struct Client {
    v1::ListLoopsRequest which;
    std::map<std::pair<std::string, Slot>, Watched> loops;
    std::size_t untaken = 0;
  };

  void count(const LoopIdentity& loop, Instant at, Instant Watched::*last,
             const std::function<void(v1::Profile&)>& add);

  Nanos interval_;
  mutable std::mutex mutex_;
  std::list<Client> clients_;
};

}  // namespace loopscope
