#pragma once

#include <google/protobuf/timestamp.pb.h>

#include <chrono>

namespace loopscope {

using WallTime = std::chrono::sys_time<std::chrono::nanoseconds>;

inline WallTime to_wall_time(const google::protobuf::Timestamp& time) {
  return WallTime{std::chrono::seconds{time.seconds()} + std::chrono::nanoseconds{time.nanos()}};
}

inline google::protobuf::Timestamp to_timestamp(WallTime time) {
  const auto whole = std::chrono::floor<std::chrono::seconds>(time);
  google::protobuf::Timestamp timestamp;
  timestamp.set_seconds(whole.time_since_epoch().count());
  timestamp.set_nanos(static_cast<std::int32_t>((time - whole).count()));
  return timestamp;
}

}  // namespace loopscope
