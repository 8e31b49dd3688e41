#include "exporters/perfetto/trace.h"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "wording/phrases.h"

namespace loopscope::perfetto {
namespace {

using Json = nlohmann::json;

constexpr std::int64_t kSecondsPerDay = 86400;
constexpr int kStackFrames = 32;

std::string event(const Json& fields) { return ",\n" + fields.dump(); }

double micros(std::int64_t nanos) { return static_cast<double>(nanos) / 1000; }

std::string name_of(const v1::Span& span) {
  if (span.kind() == "phase") return span.phase();
  if (span.kind() != "callback") return span.kind();
  return span.callback().function().empty() ? span.phase() + " callback" : span.callback().function();
}

/// Of two slices that begin together Perfetto puts the first outside, and here the inner one comes first. So each level
/// is drawn inside the last, by two nanoseconds since reading a time may lose one.
std::int64_t inset_of(const v1::Span& span) {
  return span.kind() == "iteration" ? 2 : span.kind() == "phase" ? 4 : span.kind() == "callback" ? 6 : 8;
}

Json details_of(const v1::Span& span) {
  Json details{{"iteration", span.iteration()}};
  if (span.has_callbacks()) details["callbacks"] = span.callbacks();
  if (span.has_callback()) details["callback"] = wording::place(span.callback());
  if (span.has_timer()) details["summary"] = wording::timer_sentence(span.timer());
  if (span.timer().has_callback()) details["callback"] = wording::place(span.timer().callback());
  if (const v1::Incident* incident = wording::incident_of(span)) {
    details.update({{"incident", incident->id()},
                    {"state", incident->state()},
                    {"cause", incident->cause()},
                    {"summary", wording::restated(*incident, span.duration_seconds(), incident->state())},
                    {"stack", wording::top_frames(*incident, kStackFrames)}});
  }
  return details;
}

}  // namespace

Trace::Trace(std::int64_t unix_seconds) : origin_seconds_((unix_seconds / kSecondsPerDay - 1) * kSecondsPerDay) {}

std::string Trace::beginning() {
  return "[\n" +
         Json{{"ph", "M"}, {"name", "version"}, {"pid", 0}, {"args", {{"loopscope", LOOPSCOPE_VERSION}}}}.dump();
}

std::string Trace::add(const v1::Loop& loop) {
  std::string events;
  track_of(loop, events);
  return events;
}

std::string Trace::add(const v1::Span& span) {
  const v1::Incident* incident = wording::incident_of(span);
  if (incident != nullptr && incident->state() == "open") {
    open_incidents_[incident->id()] = span;
    return {};
  }
  if (incident != nullptr) open_incidents_.erase(incident->id());
  return draw(span);
}

std::string Trace::ending(const google::protobuf::Timestamp& now) {
  std::string events;
  for (auto& [id, span] : open_incidents_) {
    const double age = static_cast<double>(nanos_of(now) - nanos_of(span.start_time())) / 1e9;
    span.set_duration_seconds(std::max(age, span.duration_seconds()));
    events += draw(span);
  }
  return events + "\n]\n";
}

/// The ids are made up, because real ones are not unique across containers.
template <class Message>
Trace::Track Trace::track_of(const Message& message, std::string& events) {
  const std::size_t unused = processes_.size() + threads_.size() + 1;
  const auto [process, is_new_process] =
      processes_.try_emplace({message.service_name(), message.process(), message.pid()}, unused);
  const auto [thread, is_new_thread] =
      threads_.try_emplace({process->second, message.loop()}, unused + (is_new_process ? 1 : 0));
  const Track track{process->second, thread->second};
  const auto name = [&](const char* what, const std::string& text) {
    events +=
        event({{"ph", "M"}, {"name", what}, {"pid", track.process}, {"tid", track.thread}, {"args", {{"name", text}}}});
  };
  if (is_new_process)
    name("process_name", fmt::format("{}/{} (pid {})", message.service_name(), message.process(), message.pid()));
  if (is_new_thread) name("thread_name", message.loop());
  return track;
}

std::string Trace::draw(const v1::Span& span) {
  std::string events;
  const Track track = track_of(span, events);
  const std::int64_t start = std::max<std::int64_t>(nanos_of(span.start_time()), 0);
  const std::int64_t length = std::llround(span.duration_seconds() * 1e9);
  Json fields{{"cat", span.kind()},
              {"pid", track.process},
              {"tid", track.thread},
              {"ts", micros(start)},
              {"args", details_of(span)}};
  if (!span.has_timer() && wording::incident_of(span) == nullptr) {
    const std::int64_t inset = inset_of(span);
    fields.update({{"ph", "X"},
                   {"name", name_of(span)},
                   {"ts", micros(start + inset)},
                   {"dur", micros(std::max<std::int64_t>(length - 2 * inset, 0))}});
    return events + event(fields);
  }
  // These do not nest in the loop's own slices. Perfetto gives each name a track of its own.
  fields.update({{"ph", "b"},
                 {"name", span.loop() + ": " + (span.has_timer() ? "timer overdue" : span.kind())},
                 {"id2", {{"local", std::to_string(++overlapping_spans_)}}}});
  events += event(fields);
  fields.erase("args");
  fields.update({{"ph", "e"}, {"ts", micros(start + length)}});
  return events + event(fields);
}

std::int64_t Trace::nanos_of(const google::protobuf::Timestamp& time) const {
  return (time.seconds() - origin_seconds_) * 1'000'000'000 + time.nanos();
}

}  // namespace loopscope::perfetto
