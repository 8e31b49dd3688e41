#pragma once

#include <sys/types.h>

#include <optional>

#include "agent/model/depth_reading.h"
#include "loopscope/v1/loop.pb.h"
#include "loopscope/v1/span.pb.h"

namespace loopscope {

struct LoopIdentity;

/// Hears what the agent finds. It is called with the fleet locked, so it must not wait for anything.
class Observer {
 public:
  /// Spans of 1 ms or more, late timers, and stalls, which come whenever their incident does.
  virtual void span_seen(const v1::Span& /*span*/) {}
  /// An open one several times a second, and once more when it is over.
  virtual void incident_seen(const v1::Incident& /*incident*/) {}
  /// Whenever one of them has changed.
  virtual void depths_seen(const LoopIdentity& /*loop*/, const DepthReading& /*reading*/) {}
  virtual void loop_attached(const v1::Loop& /*loop*/) {}
  virtual void loop_left(const v1::Loop& /*loop*/) {}
  virtual void peer_refused(const char* /*why*/, std::optional<uid_t> /*peer*/) {}
  /// Adds what it knows of its own health.
  virtual void describe(v1::AgentHealth& /*health*/) {}

 protected:
  ~Observer() = default;
};

}  // namespace loopscope
