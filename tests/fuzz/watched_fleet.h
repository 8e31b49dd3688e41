#pragma once

#include <cstdlib>
#include <memory>

#include "agent/model/fleet.h"
#include "exporters/text/incident_text.h"
#include "exporters/text/span_line.h"

namespace loopscope {

/// Whatever the agent makes of its input must be a valid message, and safe to print.
class Checker final : public Observer {
 public:
  void span_seen(const v1::Span& span) override { check(span, text::span_line(span)); }
  void incident_seen(const v1::Incident& incident) override { check(incident, text::incident_page(incident)); }

  template <class Message>
  static void check(const Message& message, const std::string& printed = {}) {
    if (!Message().ParseFromString(message.SerializeAsString()) || printed.find('\x1b') != std::string::npos)
      std::abort();
  }
};

/// A fleet with one process and one loop.
struct WatchedFleet {
  static constexpr ConnectionId kId = 1;

  explicit WatchedFleet(const ProcessInfo& process) {
    fleet.process_connected(kId, process, [](const auto&) {});
  }
  WatchedFleet(const WatchedFleet&) = delete;
  WatchedFleet& operator=(const WatchedFleet&) = delete;

  ~WatchedFleet() {
    Checker::check(fleet.list_slots());
    fleet.process_leaving(kId, loopcore::now());
    fleet.process_left(kId, true);
    fleet.conclude();
  }

  Checker checker;
  MappedSegment segment = std::make_shared<segment::Segment>();
  Fleet fleet{{std::chrono::milliseconds{1}, std::chrono::milliseconds{1}}, {&checker}};
};

}  // namespace loopscope
