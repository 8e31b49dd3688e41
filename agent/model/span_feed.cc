#include "agent/model/span_feed.h"

#include "agent/ingest/refusal.h"
#include "agent/model/messages.h"

namespace loopscope {
namespace {

constexpr std::size_t kSpansPerResponse = 256;

Nanos least_of(const google::protobuf::Duration& untrusted) {
  constexpr std::int64_t kMostSeconds = std::chrono::duration_cast<std::chrono::seconds>(kLongestTime).count();
  return bounded(std::chrono::seconds{std::clamp<std::int64_t>(untrusted.seconds(), 0, kMostSeconds)} +
                 Nanos{untrusted.nanos()});
}

}  // namespace

SpanFeed::Subscription::Subscription(SpanFeed& feed, const v1::StreamSpansRequest& request) : feed_(feed) {
  const std::lock_guard lock(feed_.mutex_);
  if (feed_.clients_.size() >= kMostClients) {
    throw Refusal(Refusal::kLimit, std::to_string(kMostClients) + " span streams are open already");
  }
  client_ = feed_.clients_.insert(feed_.clients_.end(), {request, least_of(request.min_duration())});
}

SpanFeed::Subscription::~Subscription() {
  const std::lock_guard lock(feed_.mutex_);
  feed_.clients_.erase(client_);
}

std::optional<v1::StreamSpansResponse> SpanFeed::Subscription::next(Nanos patience) {
  v1::StreamSpansResponse response;
  std::vector<Queued> taken;
  {
    std::unique_lock lock(feed_.mutex_);
    if (!feed_.news_.wait_for(lock, patience, [this] { return client_->has_news(); })) return std::nullopt;
    response.set_lost_spans(std::exchange(client_->lost, 0));
    auto& routine = client_->routine;
    auto& findings = client_->findings;
    while (taken.size() < kSpansPerResponse && client_->has_news()) {
      const bool finding_first =
          routine.empty() || (!findings.empty() && findings.front().sequence < routine.front().sequence);
      auto& queue = finding_first ? findings : routine;
      taken.push_back(std::move(queue.front()));
      queue.pop_front();
    }
  }
  for (const Queued& queued : taken) {
    if (const auto* brief = std::get_if<Brief>(&queued.span)) {
      if (auto span = to_message(*brief->loop, brief->untrusted, nullptr)) *response.add_spans() = std::move(*span);
    } else {
      *response.add_spans() = *std::get<0>(queued.span);
    }
  }
  return response;
}

void SpanFeed::span_seen(const v1::Span& span) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<const v1::Span> shared;
  for (Client& client : clients_) {
    const bool is_open = span.stall().state() == "open";
    const bool was_announced = span.has_stall() && !is_open && client.announced_stalls.erase(span.stall().id()) > 0;
    if (!matches(client.request, span.service_name(), span.loop())) continue;
    if (!was_announced && span.duration_seconds() < seconds(client.least)) continue;
    if (is_open && !client.announced_stalls.insert(span.stall().id()).second) continue;
    if (!shared) shared = std::make_shared<const v1::Span>(span);
    enqueue(client, span.has_stall() || span.has_timer(), shared);
  }
  if (shared) news_.notify_all();
}

void SpanFeed::brief_spans_seen(const std::shared_ptr<const LoopIdentity>& loop,
                                const std::vector<segment::Span>& untrusted, std::uint64_t overwritten) {
  const Nanos least_written = least_wanted(*loop);
  const std::lock_guard lock(mutex_);
  for (Client& client : clients_) {
    if (!client.watches(*loop)) continue;
    // A client of long spans alone did not want what was lost among another client's brief ones.
    if (client.least < segment::kLongSpan || client.least == least_written) lose(client, overwritten);
    for (const segment::Span& span : untrusted) {
      if (span.duration >= client.least) enqueue(client, false, Brief{loop, span});
    }
  }
  news_.notify_all();
}

void SpanFeed::long_spans_missed(const LoopIdentity& loop, std::uint64_t count) {
  const std::lock_guard lock(mutex_);
  for (Client& client : clients_) {
    if (client.watches(loop)) lose(client, count);
  }
  news_.notify_all();
}

Nanos SpanFeed::least_wanted(const LoopIdentity& loop) const {
  const std::lock_guard lock(mutex_);
  Nanos least = Nanos::max();
  for (const Client& client : clients_) {
    if (client.watches(loop)) least = std::min(least, client.least);
  }
  return least;
}

void SpanFeed::describe(v1::AgentHealth& health) {
  const std::lock_guard lock(mutex_);
  health.set_stream_clients(static_cast<std::uint32_t>(clients_.size()));
  health.set_stream_lost_spans(lost_);
}

void SpanFeed::enqueue(Client& client, bool is_finding, decltype(Queued::span) span) {
  auto& queue = is_finding ? client.findings : client.routine;
  if (queue.size() == (is_finding ? kMostFindings : kMostRoutineSpans)) {
    queue.pop_front();
    lose(client, 1);
  }
  queue.push_back({sequence_++, std::move(span)});
}

void SpanFeed::lose(Client& client, std::uint64_t count) {
  client.lost += count;
  lost_ += count;
}

}  // namespace loopscope
