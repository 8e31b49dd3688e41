#pragma once

#include <condition_variable>
#include <deque>
#include <set>

#include "agent/api/clients.h"
#include "agent/core/events.h"
#include "loopscope/v1/service.pb.h"

namespace loopscope {

/// Hands spans to stream clients. Each has a bounded queue of its own, so a slow one loses its oldest spans and holds
/// up nobody.
class SpanFeed {
 public:
  static constexpr std::size_t kMostClients = 64;
  static constexpr std::size_t kMostRoutineSpans = 16384;
  static constexpr std::size_t kMostFindings = 1024;

  /// Spans can come by the million, so they stay as they are until a client's own thread takes them.
  struct Queued {
    std::uint64_t sequence;
    LoopRef loop;
    std::variant<Span, std::shared_ptr<const v1::Span>> span;
  };
  struct Client {
    LoopFilter filter;
    Nanos least;
    std::deque<Queued> routine{};
    std::deque<Queued> findings{};  ///< Incidents and late timers, which routine spans must not push out.
    std::set<std::string> announced{};
    std::uint64_t lost = 0;
  };

  explicit SpanFeed(std::function<void()> changed)
      : clients_{kMostClients, " span streams are open already", std::move(changed)} {}

  Subscription<Client> subscribe(LoopFilter filter, Nanos least) { return {clients_, {std::move(filter), least}}; }
  /// Waits up to `patience` for spans. Empty if there is nothing to say.
  std::optional<v1::StreamSpansResponse> next(Client& client, Nanos patience);

  void add(const SpansSeen& seen);
  void add(const Incident& incident, const std::shared_ptr<const v1::Span>& span);
  void add_wishes(ClientWishes& wishes) const;
  void describe(v1::AgentHealth& health) const;

 private:
  void enqueue(Client& client, bool is_finding, const LoopRef& loop, decltype(Queued::span) span);
  void lose(Client& client, std::uint64_t count);

  Clients<Client> clients_;
  std::condition_variable news_;
  std::uint64_t sequence_ = 0;
  std::uint64_t lost_ = 0;
};

}  // namespace loopscope
