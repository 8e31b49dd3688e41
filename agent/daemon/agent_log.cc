#include "agent/daemon/agent_log.h"

#include <poll.h>
#include <spdlog/async.h>
#include <spdlog/sinks/base_sink.h>

#include <climits>
#include <nlohmann/json.hpp>

#include "wording/phrases.h"

namespace loopscope {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostQueuedLines = 1024;
constexpr int kMostLinesWhileOpen = 8;

std::string logfmt(std::string_view message, const AgentLog::Fields& fields) {
  std::string line = fmt::format("msg={:?}", message);
  for (const auto& [key, value] : fields) {
    if (value.empty()) continue;
    const bool is_bare = value.find_first_of(" =") == std::string::npos && wording::printable(value) == value;
    line += is_bare ? fmt::format(" {}={}", key, value) : fmt::format(" {}={:?}", key, value);
  }
  return line;
}

/// The end of an object, which the log's pattern begins.
std::string json_members(std::string_view message, const AgentLog::Fields& fields) {
  nlohmann::ordered_json object{{"msg", message}};
  for (const auto& [key, value] : fields) {
    const bool is_number = key.ends_with("_seconds") || key == "count" || key == "pid" || key == "uid";
    if (!value.empty()) object[key] = is_number ? nlohmann::ordered_json::parse(value) : nlohmann::ordered_json(value);
  }
  return object.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace).substr(1);
}

AgentLog::Fields labelled(const LoopIdentity& loop, const AgentLog::Fields& more) {
  AgentLog::Fields fields{{"service_name", loop.process.service_name},
                          {"process", std::to_string(loop.slot.process)},
                          {"loop", loop.slot.loop_name()},
                          {"pid", std::to_string(loop.process.pid)}};
  fields.insert(fields.end(), more.begin(), more.end());
  return fields;
}

}  // namespace

/// Waits for stderr in short steps, so that a reader that is stuck cannot keep the agent from ending.
class AgentLog::Sink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
 public:
  std::atomic<Instant> give_up_at = Instant::max();

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    spdlog::memory_buf_t line;
    formatter_->format(message, line);
    for (std::size_t written = 0; written < line.size() && loopcore::now() < give_up_at.load();) {
      if (pollfd output{STDERR_FILENO, POLLOUT, 0}; poll(&output, 1, 100) <= 0) continue;
      // A pipe that is ready has room for this much.
      const ssize_t size =
          write(STDERR_FILENO, line.data() + written, std::min<std::size_t>(line.size() - written, PIPE_BUF));
      if (size < 0 && errno != EAGAIN && errno != EINTR) return;
      written += static_cast<std::size_t>(std::max<ssize_t>(size, 0));
    }
  }
  void flush_() override {}
};

AgentLog::~AgentLog() { sink_->give_up_at = loopcore::now() + 1s; }

AgentLog::AgentLog(bool writes_json)
    : format_(writes_json ? &json_members : &logfmt),
      sink_(std::make_shared<Sink>()),
      writer_(std::make_shared<spdlog::details::thread_pool>(kMostQueuedLines, 1)),
      logger_(std::make_shared<spdlog::async_logger>("agent", sink_, writer_,
                                                     spdlog::async_overflow_policy::overrun_oldest)) {
  logger_->set_pattern(
      writes_json ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l",%v)" : "time=%Y-%m-%dT%H:%M:%S.%eZ level=%l %v",
      spdlog::pattern_time_type::utc);
}

void AgentLog::info(std::string_view message, const Fields& fields) { logger_->info(format_(message, fields)); }
void AgentLog::warn(std::string_view message, const Fields& fields) { logger_->warn(format_(message, fields)); }

void AgentLog::add(const Incident& incident, const v1::Incident& message) {
  const bool is_open = incident.state == Outcome::kOpen;
  if (repeats_.take(message.group(), incident, open_incidents_.contains(message.id()))) return;
  if (is_open) {
    // Again for each new verdict, but a stall that keeps changing its mind must not fill the log.
    Logged& logged = open_incidents_[message.id()];
    const std::string verdict = message.group() + message.cause();
    if (std::exchange(logged.verdict, verdict) == verdict || ++logged.lines > kMostLinesWhileOpen) return;
  } else {
    open_incidents_.erase(message.id());
  }
  const Request request = incident.request.value_or(Request{});
  warn(is_open ? one_of(incident.kind, "loop blocked", "thread pool backed up", "out of memory")
               : one_of(incident.kind, "stall over", "thread pool backlog over", "out of memory"),
       labelled(*incident.loop, {{"host", message.host()},
                                 {"service_version", message.service_version()},
                                 {"incident", message.id()},
                                 {"group", message.group()},
                                 {"state", message.state()},
                                 {"cause", message.cause()},
                                 {"phase", message.phase()},
                                 {"duration_seconds", fmt::format("{:.3f}", message.duration_seconds())},
                                 {"culprit", incident.culprit ? place_of(*incident.culprit) : ""},
                                 {"system_call", incident.system_call},
                                 {"request", incident.request ? request.method + " " + request.path : ""},
                                 {"route", request.route},
                                 {"traceparent", request.traceparent},
                                 {"stack", fmt::to_string(fmt::join(wording::top_frames(message, 8), " < "))},
                                 {"summary", incident.summary}}));
}

void AgentLog::add(const Repeats::Sum& sum) {
  const Incident& last = sum.last;
  warn("incidents repeated", {{"service_name", last.loop->process.service_name},
                              {"group", sum.group},
                              {"cause", name_of(last.cause)},
                              {"culprit", last.culprit ? place_of(*last.culprit) : ""},
                              {"count", std::to_string(sum.count)},
                              {"total_seconds", fmt::format("{:.3f}", seconds(sum.total))},
                              {"longest_seconds", fmt::format("{:.3f}", seconds(sum.longest))}});
}

void AgentLog::add(const LoopSnapshot& snapshot) {
  const LoopIdentity& loop = *snapshot.loop;
  if (snapshot.outcome != Outcome::kOpen)
    return info("loop left", labelled(loop, {{"state", name_of(snapshot.outcome)}}));
  info("loop attached",
       labelled(loop, {{"runtime", loop.process.runtime}, {"runtime_version", loop.process.runtime_version}}));
}

void AgentLog::add(const Refused& refused) {
  // A refused probe tries again every second. The metric counts them all.
  if (last_refusal_ && loopcore::now() - *last_refusal_ < 10s) return;
  last_refusal_ = loopcore::now();
  warn("peer refused", {{"uid", refused.peer ? std::to_string(*refused.peer) : ""}, {"why", refused.why}});
}

}  // namespace loopscope
