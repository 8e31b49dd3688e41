#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>

#include "loopscope/v1/loop.pb.h"
#include "loopscope/v1/span.pb.h"

namespace loopscope::perfetto {

/// Turns spans into the JSON trace format, piece by piece. Each method returns the next piece of the file. Perfetto
/// needs no ending, so even the file of a recorder that was killed opens.
class Trace {
 public:
  /// Times count from the midnight, in UTC, that began the day before this moment: doubles hold that to the
  /// nanosecond, an earlier stall stays positive, and Perfetto's hours and minutes are the time of day.
  explicit Trace(std::int64_t unix_seconds);

  static std::string beginning();
  /// Gives a loop its track before it has a span.
  std::string add(const v1::Loop& loop);
  std::string add(const v1::Span& span);
  /// Stalls that are still open are drawn up to `now`.
  std::string ending(const google::protobuf::Timestamp& now);

 private:
  struct Track {
    std::size_t process;
    std::size_t thread;
  };

  template <class Message>
  Track track_of(const Message& message, std::string& events);
  std::string draw(const v1::Span& span);
  [[nodiscard]] std::int64_t nanos_of(const google::protobuf::Timestamp& time) const;

  std::int64_t origin_seconds_;
  std::map<std::tuple<std::string, std::uint32_t, std::uint32_t>, std::size_t> processes_;
  std::map<std::pair<std::size_t, std::string>, std::size_t> threads_;
  std::map<std::string, v1::Span> open_incidents_;
  std::uint64_t overlapping_spans_ = 0;
};

}  // namespace loopscope::perfetto
