#pragma once

// How the API's messages are put in words, in every output. Whatever came from a watched program is made printable.

#include <vector>

#include "loopscope/v1/loop.pb.h"
#include "loopscope/v1/span.pb.h"
#include "wording/wording.h"

namespace loopscope::wording {

/// What the span is of, if it is of an incident.
inline const v1::Incident* incident_of(const v1::Span& span) {
  return span.has_stall() ? &span.stall() : span.has_incident() ? &span.incident() : nullptr;
}

inline constexpr const char* kNoFunction = "(no function was running)";

std::string gzip(std::string_view bytes);

/// "GET /orders/7 (/orders/:id)", or as much of it as is known.
std::string request_phrase(const v1::Request& request);

/// "GET /orders/:id", for anything that has those two fields.
template <class Message>
std::string route_phrase(const Message& message) {
  return printable(message.method() + ' ' + message.route());
}

/// "2027-03-14 03:05", in local time.
std::string local_minute(const google::protobuf::Timestamp& time);
/// "2027-03-14 03:05 to 03:15 CET"
std::string local_span(const google::protobuf::Timestamp& start, const google::protobuf::Timestamp& end);

/// Equal for two frames of one function.
std::string function_key(const v1::Frame& frame);

std::string place(const v1::Frame& frame);
/// Without its file's folders.
std::string short_place(v1::Frame frame);
inline std::string place(const v1::Work& work) { return place({work.function(), work.file(), work.line()}); }

/// "checkout/0/main", for anything that has those three fields.
template <class Message>
std::string loop_label(const Message& message) {
  return printable(message.service_name() + "/" + std::to_string(message.process()) + "/" + message.loop());
}

/// Its summary, for when it has lasted longer or has ended, and nothing else is known.
std::string restated(const v1::Incident& incident, double seconds, std::string_view state);

/// It is the program loading, and no cause for alarm.
inline bool is_plain_startup(const v1::Incident& incident) {
  return incident.phase() == "startup" && incident.cause() != "out_of_memory" && !incident.has_own_work();
}

/// "2.4 s of thread time, up to 4 running and 12 queued, longest wait 610 ms", of an incident.
std::string jobs_phrase(const v1::Jobs& jobs);
/// "151 MiB in use, 148 MiB alive of 150 MiB allowed, 2 MiB external"
std::string heap_phrase(const v1::Heap& heap);

/// For a table: its cause, or "thread_pool" or "startup", which say more.
std::string cause_word(const v1::Incident& incident);

/// "pid 812, node 22.11.0, libuv 1.48.0"
std::string runtime_phrase(const v1::Loop& loop);

/// "a 100 ms timer fired at 105 ms, 5.1 ms late, because a 10 ms poll callback was running"
std::string timer_sentence(const v1::Timer& timer);

/// "heartbeat (/app/jobs.js:4), a 50 ms timer, was late 8 times, by up to 91 ms"
std::string firings_sentence(const v1::Timer& worst, std::uint32_t times);

/// "a 300 ms timers callback, slowTimer (/app/jobs.js:12)"
std::string callback_phrase(const v1::Work& work);

/// The innermost frames, down to the culprit at least, as lines without an ending.
std::vector<std::string> top_frames(const v1::Stack& stack, const v1::Frame& culprit, int most);
/// Of the heaviest stack that has the culprit.
std::vector<std::string> top_frames(const v1::Incident& incident, int most);

}  // namespace loopscope::wording
