#include "agent/cli/agent_log.h"

#include <spdlog/async.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "exporters/text/phrases.h"

namespace loopscope {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostQueuedLines = 1024;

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

AgentLog::AgentLog()
    : writer_(std::make_shared<spdlog::details::thread_pool>(kMostQueuedLines, 1)),
      logger_(std::make_shared<spdlog::async_logger>("agent", std::make_shared<spdlog::sinks::stderr_sink_st>(),
                                                     writer_, spdlog::async_overflow_policy::overrun_oldest)) {
  logger_->set_pattern("time=%Y-%m-%dT%H:%M:%S.%eZ level=%l %v", spdlog::pattern_time_type::utc);
}

void AgentLog::info(std::string_view message, const Fields& fields) { logger_->info(logfmt(message, fields)); }
void AgentLog::warn(std::string_view message, const Fields& fields) { logger_->warn(logfmt(message, fields)); }

void AgentLog::span_seen(const v1::Span& span) {
  if (!span.has_stall()) return;
  const v1::Incident& stall = span.stall();
  const bool is_open = stall.state() == "open";
  if (is_open && !open_stalls_.insert(stall.id()).second) return;
  if (!is_open) open_stalls_.erase(stall.id());
  warn(is_open ? "loop blocked" : "stall over",
       labelled(stall, {{"incident", stall.id()},
                        {"state", stall.state()},
                        {"phase", stall.phase()},
                        {"duration_seconds", fmt::format("{:.3f}", stall.duration_seconds())}}));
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
