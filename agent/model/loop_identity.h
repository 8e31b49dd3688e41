#pragma once

#include <google/protobuf/timestamp.pb.h>

#include <cstdint>
#include <string>

#include "agent/ingest/probe_message.h"
#include "agent/model/notes.h"
#include "agent/model/wall_time.h"

namespace loopscope {

/// What never changes about a watched loop.
struct LoopIdentity {
  ProcessInfo process;
  Slot slot;
  std::string loop;
  std::uint32_t loop_number;
  std::uint32_t abilities;

  [[nodiscard]] bool can(segment::Ability ability) const { return (abilities & ability) != 0; }

  /// The time of day at an instant of the loop's clock. Durations never come from this, so a clock step harms none.
  [[nodiscard]] WallTime wall_time_of(Instant untrusted) const;
  [[nodiscard]] google::protobuf::Timestamp time_of(Instant untrusted) const {
    return to_timestamp(wall_time_of(untrusted));
  }

  template <class Message>
  void label(Message& message) const {
    message.set_service_name(process.service_name);
    message.set_process(slot.process);
    message.set_loop(loop);
    if constexpr (requires { message.pid(); }) message.set_pid(process.pid);
    if constexpr (requires { message.host(); }) message.set_host(process.host);
    if constexpr (requires { message.service_version(); }) message.set_service_version(process.service_version);
  }
};

/// An empty filter matches everything.
template <class Filter>
bool matches(const Filter& filter, const std::string& service_name, const std::string& loop) {
  return (filter.service_name().empty() || filter.service_name() == service_name) &&
         (filter.loop().empty() || filter.loop() == loop);
}

}  // namespace loopscope
