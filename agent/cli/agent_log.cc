#include "agent/cli/agent_log.h"

#include <poll.h>
#include <spdlog/async.h>
#include <spdlog/sinks/base_sink.h>

#include <climits>

#include "exporters/text/incident_text.h"
#include "exporters/text/phrases.h"

namespace loopscope {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostQueuedLines = 1024;
constexpr int kMostLinesWhileOpen = 8;

std::string logfmt(std::string_view message, const AgentLog::Fields& fields) {
  std::string line = fmt::format("msg={:?}", message);
  for (const auto& [key, value] : fields) {
    if (value.empty()) continue;
    const bool is_bare = value.find_first_of(" =") == std::string::npos && text::printable(value) == value;
    line += is_bare ? fmt::format(" {}={}", key, value) : fmt::format(" {}={:?}", key, value);
  }
  return line;
}

template <class Message>
AgentLog::Fields labelled(const Message& message, const AgentLog::Fields& more) {
  AgentLog::Fields fields{{"service_name", message.service_name()},
                          {"process", std::to_string(message.process())},
                          {"loop", message.loop()},
                          {"pid", std::to_string(message.pid())}};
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

AgentLog::AgentLog()
    : sink_(std::make_shared<Sink>()),
      writer_(std::make_shared<spdlog::details::thread_pool>(kMostQueuedLines, 1)),
      logger_(std::make_shared<spdlog::async_logger>("agent", sink_, writer_,
                                                     spdlog::async_overflow_policy::overrun_oldest)) {
  logger_->set_pattern("time=%Y-%m-%dT%H:%M:%S.%eZ level=%l %v", spdlog::pattern_time_type::utc);
}

void AgentLog::info(std::string_view message, const Fields& fields) { logger_->info(logfmt(message, fields)); }
void AgentLog::warn(std::string_view message, const Fields& fields) { logger_->warn(logfmt(message, fields)); }

void AgentLog::incident_seen(const v1::Incident& incident) {
  const bool is_open = incident.state() == "open";
  const std::string culprit = incident.has_culprit() ? text::place(incident.culprit()) : "";
  if (is_open) {
    // Again for each new verdict, but a stall that keeps changing its mind must not fill the log.
    Logged& logged = open_incidents_[incident.id()];
    const std::string verdict = incident.cause() + incident.culprit().function() + incident.culprit().file();
    if (std::exchange(logged.verdict, verdict) == verdict || ++logged.lines > kMostLinesWhileOpen) return;
  } else {
    open_incidents_.erase(incident.id());
  }
  const char* message = incident.kind() == "stall" ? (is_open ? "loop blocked" : "stall over")
                                                   : (is_open ? "thread pool backed up" : "thread pool backlog over");
  const v1::Request& request = incident.request();
  warn(message, labelled(incident, {{"host", incident.host()},
                                    {"service_version", incident.service_version()},
                                    {"incident", incident.id()},
                                    {"state", incident.state()},
                                    {"cause", incident.cause()},
                                    {"phase", incident.phase()},
                                    {"duration_seconds", fmt::format("{:.3f}", incident.duration_seconds())},
                                    {"culprit", culprit},
                                    {"system_call", incident.evidence().system_call()},
                                    {"request", incident.has_request() ? request.method() + " " + request.path() : ""},
                                    {"traceparent", request.traceparent()},
                                    {"stack", fmt::to_string(fmt::join(text::top_frames(incident, 8), " < "))},
                                    {"summary", incident.summary()}}));
}

void AgentLog::loop_attached(const v1::Loop& loop) {
  info("loop attached", labelled(loop, {{"runtime", loop.runtime()}, {"runtime_version", loop.runtime_version()}}));
}

void AgentLog::loop_left(const v1::Loop& loop) { info("loop left", labelled(loop, {{"state", loop.state()}})); }

void AgentLog::peer_refused(const char* why, std::optional<uid_t> peer) {
  // A refused probe tries again every second. The metric counts them all.
  if (last_refusal_ && loopcore::now() - *last_refusal_ < 10s) return;
  last_refusal_ = loopcore::now();
  warn("peer refused", {{"uid", peer ? std::to_string(*peer) : ""}, {"why", why}});
}

}  // namespace loopscope
