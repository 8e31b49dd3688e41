#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "agent/core/events.h"
#include "agent/daemon/repeats.h"
#include "loopscope/v1/incident.pb.h"

namespace spdlog {
class logger;
namespace details {
class thread_pool;
}
}  // namespace spdlog

namespace loopscope {

/// The agent's log on stderr: one line of key=value pairs, or one JSON object, per event. A reader that is stuck loses
/// lines, and holds up nothing.
class AgentLog {
 public:
  using Fields = std::vector<std::pair<std::string_view, std::string>>;

  explicit AgentLog(bool writes_json = false);
  AgentLog(const AgentLog&) = delete;
  AgentLog& operator=(const AgentLog&) = delete;
  ~AgentLog();

  void info(std::string_view message, const Fields& fields);
  void warn(std::string_view message, const Fields& fields);

  // These three are for one thread.
  void add(const Incident& incident, const v1::Incident& message);
  void add(const LoopSnapshot& snapshot);
  void add(const Refused& refused);

 private:
  class Sink;

  void add(const Repeats::Sum& sum);

  std::string (*format_)(std::string_view message, const Fields& fields);
  std::shared_ptr<Sink> sink_;
  std::shared_ptr<spdlog::details::thread_pool> writer_;
  std::shared_ptr<spdlog::logger> logger_;
  struct Logged {
    std::string verdict;
    int lines = 0;
  };
  std::map<std::string, Logged> open_incidents_;
  std::optional<Instant> last_refusal_;
  Repeats repeats_{[this](const Repeats::Sum& sum) { add(sum); }};
};

}  // namespace loopscope
