#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <list>
#include <memory>
#include <mutex>
#include <set>
#include <variant>

#include "agent/model/loop_identity.h"
#include "agent/model/observer.h"
#include "loopscope/v1/service.pb.h"

namespace loopscope {

/// Hands spans to stream clients. Each has a bounded queue of its own, so a slow one loses its oldest spans and holds
/// up nobody.
class SpanFeed final : public Observer {
  struct Client;

 public:
  static constexpr std::size_t kMostClients = 64;
  static constexpr std::size_t kMostRoutineSpans = 16384;
  static constexpr std::size_t kMostFindings = 1024;

  class Subscription {
   public:
    /// Throws Refusal.
    Subscription(SpanFeed& feed, const v1::StreamSpansRequest& request);
    Subscription(const Subscription&) = delete;
    Subscription& operator=(const Subscription&) = delete;
    ~Subscription();

    /// Waits up to `patience` for spans. Empty if there is nothing to say.
    std::optional<v1::StreamSpansResponse> next(Nanos patience);

   private:
    SpanFeed& feed_;
    std::list<Client>::iterator client_;
  };

  void span_seen(const v1::Span& span) override;

  /// Brief spans can come by the million, so they stay as they are until a client's own thread takes them.
  void brief_spans_seen(const std::shared_ptr<const LoopIdentity>& loop, const std::vector<segment::Span>& untrusted,
                        std::uint64_t overwritten);
  void long_spans_missed(const LoopIdentity& loop, std::uint64_t count);

  /// The shortest span of this loop that any client wants.
  [[nodiscard]] Nanos least_wanted(const LoopIdentity& loop) const;
  void describe(v1::AgentHealth& health) override;

 private:
  struct Brief {
    std::shared_ptr<const LoopIdentity> loop;
    segment::Span untrusted;
  };
  struct Queued {
    std::uint64_t sequence;
    std::variant<std::shared_ptr<const v1::Span>, Brief> span;
  };
  struct Client {
    v1::StreamSpansRequest request;
    Nanos least;
    std::deque<Queued> routine;
    std::deque<Queued> findings;  ///< Stalls and late timers, which routine spans must not push out.
    std::set<std::string> announced_stalls;
    std::uint64_t lost = 0;

    [[nodiscard]] bool watches(const LoopIdentity& loop) const {
      return matches(request, loop.process.service_name, loop.loop);
    }
    [[nodiscard]] bool has_news() const { return !routine.empty() || !findings.empty() || lost > 0; }
  };

  void enqueue(Client& client, bool is_finding, decltype(Queued::span) span);
  void lose(Client& client, std::uint64_t count);

  mutable std::mutex mutex_;
  std::condition_variable news_;
  std::list<Client> clients_;
  std::uint64_t sequence_ = 0;
  std::uint64_t lost_ = 0;
};

}  // namespace loopscope
