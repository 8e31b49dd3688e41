#pragma once

#include <cstdlib>
#include <memory>

#include "agent/api/messages.h"
#include "agent/fleet/fleet.h"
#include "exporters/text/incident_text.h"
#include "exporters/text/span_line.h"

namespace loopscope {

/// Whatever the agent makes of its input must be a valid message, and safe to print.
template <class Message>
void check(const Message& message, const std::string& printed = {}) {
  if (!Message().ParseFromString(message.SerializeAsString()) || printed.find('\x1b') != std::string::npos)
    std::abort();
}

inline void check_event(const Event& event) {
  if (const auto* incident = std::get_if<std::shared_ptr<const Incident>>(&event)) {
    const v1::Incident message = to_message(**incident);
    check(message, text::incident_page(message));
  }
  const auto* seen = std::get_if<SpansSeen>(&event);
  if (seen == nullptr) return;
  for (const auto* spans : {&seen->spans, &seen->brief}) {
    for (const Span& span : *spans) {
      const v1::Span message = to_message(*seen->loop, span);
      check(message, text::span_line(message));
    }
  }
}

/// A fleet with one process and one loop.
struct WatchedFleet {
  static constexpr ConnectionId kId = 1;

  explicit WatchedFleet(ProcessInfo info) : process(std::move(info)) {
    fleet.process_connected(kId, process, [](auto...) {});
    fleet.set_wishes({.spans = {{{}, 0ns}}});
  }
  WatchedFleet(const WatchedFleet&) = delete;
  WatchedFleet& operator=(const WatchedFleet&) = delete;

  ~WatchedFleet() {
    const auto last = fleet.snapshot(Counting::kBySlot, loopcore::now());
    for (const LoopSnapshot& loop : last->loops) check(to_message(loop));
    fleet.process_leaving(kId, loopcore::now());
    fleet.process_left(kId, true);
    fleet.conclude();
  }

  void offer() { fleet.segment_offered(kId, {segment, process}); }

  ProcessInfo process;
  MappedSegment segment = std::make_shared<segment::Segment>();
  Inbox inbox;
  Fleet fleet{{1ms, 1ms}, inbox, &check_event};
};

}  // namespace loopscope
