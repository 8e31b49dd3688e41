#pragma once

// The wording that the report, the stream and the log share. Whatever came from a watched program is made printable.

#include <cstdint>
#include <string>
#include <string_view>

#include "loopscope/v1/incident.pb.h"
#include "loopscope/v1/loop.pb.h"

namespace loopscope::text {

/// Escapes whatever a terminal would obey, or a log would take for a new line.
std::string printable(std::string_view untrusted);

/// "105 ms", "5.2 ms", "1.5 s", "2 min 5 s".
std::string duration(double seconds);

/// "1 callback", "2,000 callbacks".
std::string count(std::uint64_t number, std::string_view noun);
std::string grouped(std::uint64_t number);

/// "37%", and "0%" of nothing.
std::string percent(double part, double whole = 1);

/// Equal for two frames of one function.
std::string function_key(const v1::Frame& frame);

/// "slowTimer (/app/jobs.js:12)", or as much of it as is known.
std::string place(const v1::Frame& frame);

/// "checkout/0/main", for anything that has those three fields.
template <class Message>
std::string loop_label(const Message& message) {
  return printable(message.service_name() + "/" + std::to_string(message.process()) + "/" + message.loop());
}

/// For a table: its cause, or "thread_pool" or "startup", which say more.
std::string cause_word(const v1::Incident& incident);

/// "pid 812, node 22.11.0, libuv 1.48.0"
std::string runtime_phrase(const v1::Loop& loop);

/// "a 100 ms timer fired at 105 ms, 5.1 ms late, because a 10 ms poll callback was running"
std::string timer_sentence(const v1::Timer& timer);

/// "a 300 ms timers callback, slowTimer (/app/jobs.js:12)"
std::string callback_phrase(const v1::Work& work);

}  // namespace loopscope::text
