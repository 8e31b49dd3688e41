#include "agent/api/span_feed.h"

#include "agent/api/messages.h"

namespace loopscope {

std::optional<v1::StreamSpansResponse> SpanFeed::next(Client& client, Nanos patience) {
  constexpr std::size_t kSpansPerResponse = 256;
  auto& routine = client.routine;
  auto& findings = client.findings;
  const auto has_news = [&] { return !routine.empty() || !findings.empty() || client.lost > 0; };

  std::unique_lock lock(clients_.mutex);
  if (!news_.wait_for(lock, patience, has_news)) return std::nullopt;
  v1::StreamSpansResponse response;
  response.set_lost_spans(std::exchange(client.lost, 0));
  std::vector<Queued> taken;
  while (taken.size() < kSpansPerResponse && has_news()) {
    const bool finding_first =
        routine.empty() || (!findings.empty() && findings.front().sequence < routine.front().sequence);
    auto& queue = finding_first ? findings : routine;
    taken.push_back(std::move(queue.front()));
    queue.pop_front();
  }
  lock.unlock();

  for (const Queued& queued : taken) {
    const Span* span = std::get_if<Span>(&queued.span);
    *response.add_spans() = span != nullptr ? to_message(*queued.loop, *span) : *std::get<1>(queued.span);
  }
  return response;
}

void SpanFeed::add(const SpansSeen& seen) {
  const std::lock_guard lock(clients_.mutex);
  Nanos least_written = Nanos::max();
  for (const Client& client : clients_.all) {
    if (client.filter.matches(*seen.loop)) least_written = std::min(least_written, client.least);
  }
  for (Client& client : clients_.all) {
    if (!client.filter.matches(*seen.loop)) continue;
    // A client of long spans alone did not want what was lost among another client's brief ones.
    lose(client, seen.missed + (client.least < kLongSpan || client.least == least_written ? seen.missed_brief : 0));
    for (const Span& span : seen.brief) {
      if (span.work.duration >= client.least) enqueue(client, false, seen.loop, span);
    }
    for (const Span& span : seen.spans) {
      if (span.work.duration >= client.least) enqueue(client, span.work.kind == WorkKind::kTimer, seen.loop, span);
    }
  }
  news_.notify_all();
}

void SpanFeed::add(const Incident& incident, const std::shared_ptr<const v1::Span>& span) {
  const std::string id = incident_id(*incident.loop, incident.kind, incident.start);
  const bool is_open = incident.state == Outcome::kOpen;
  const std::lock_guard lock(clients_.mutex);
  for (Client& client : clients_.all) {
    const bool was_announced = !is_open && client.announced.erase(id) > 0;
    if (!client.filter.matches(*incident.loop) || (!was_announced && incident.duration < client.least)) continue;
    if (!is_open || client.announced.insert(id).second) enqueue(client, true, incident.loop, span);
  }
  news_.notify_all();
}

void SpanFeed::add_wishes(ClientWishes& wishes) const {
  const std::lock_guard lock(clients_.mutex);
  for (const Client& client : clients_.all) wishes.spans.emplace_back(client.filter, client.least);
}

void SpanFeed::describe(v1::AgentHealth& health) const {
  const std::lock_guard lock(clients_.mutex);
  health.set_stream_clients(static_cast<std::uint32_t>(clients_.all.size()));
  health.set_stream_lost_spans(lost_);
}

void SpanFeed::enqueue(Client& client, bool is_finding, const LoopRef& loop, decltype(Queued::span) span) {
  auto& queue = is_finding ? client.findings : client.routine;
  if (queue.size() == (is_finding ? kMostFindings : kMostRoutineSpans)) {
    queue.pop_front();
    lose(client, 1);
  }
  queue.push_back({sequence_++, loop, std::move(span)});
}

void SpanFeed::lose(Client& client, std::uint64_t count) {
  client.lost += count;
  lost_ += count;
}

}  // namespace loopscope
