#pragma once

// The one place where the agent's plain types become the API's messages.

#include "agent/core/events.h"
#include "loopscope/v1/loop.pb.h"
#include "loopscope/v1/span.pb.h"

namespace loopscope {

google::protobuf::Timestamp to_message(WallTime at);
inline google::protobuf::Timestamp to_message(Instant at) { return to_message(wall_time(at)); }
v1::Jobs to_message(const JobFigures& jobs);
v1::Heap to_message(const HeapSizes& heap);
v1::Histogram to_message(const HistogramTotals& totals);
v1::Loop to_message(const LoopSnapshot& snapshot);
/// Says what a loop cannot report, and why.
void add_gaps(const LoopSnapshot& snapshot, v1::Loop& loop);

v1::Frame to_message(const Frame& frame);
v1::Stack to_message(const WeightedStack& weighted);
/// For a client that merges stacks. Its functions are not interned yet.
Stack from_message(const v1::Stack& message);

v1::Span to_message(const LoopIdentity& loop, const Span& span);
v1::Timeline to_message(const Timeline& timeline);
v1::Incident to_message(const Incident& incident);
/// It leaves out the message's timeline.
v1::Span span_of(const Incident& incident, v1::Incident message);

template <class Message>
void label(const LoopIdentity& loop, Message& message) {
  message.set_service_name(loop.process.service_name);
  message.set_process(loop.slot.process);
  message.set_loop(loop.slot.loop_name());
  if constexpr (requires { message.pid(); }) message.set_pid(loop.process.pid);
  if constexpr (requires { message.host(); }) message.set_host(loop.process.host);
  if constexpr (requires { message.service_version(); }) message.set_service_version(loop.process.service_version);
  if constexpr (requires { message.resource(); }) {
    if (const ResourceRef& resource = loop.process.resource)
      message.mutable_resource()->insert(resource->begin(), resource->end());
  }
}

}  // namespace loopscope
