#include <unistd.h>

#include <future>
#include <thread>

#include "agent/api/api_client.h"
#include "agent/cli/commands.h"
#include "agent/cli/top/top_screen.h"
#include "exporters/text/incident_text.h"
#include "wording/phrases.h"

namespace loopscope {
namespace {

constexpr std::uint32_t kMostIncidents = 1000;

/// Asks the agent for all that one frame needs, and finds the agent again when it has gone.
class TopSource {
 public:
  /// The first figures are of `first_interval`.
  TopSource(const TopOptions& options, Nanos first_interval) : options_(options), first_interval_(first_interval) {}

  /// Throws, with a message for the user.
  TopReading read(const TopFocus& focus) try {
    // A key is answered at once, but figures of a moment would only be noise.
    if (!agent_ || loopcore::now() - last_at_ >= options_.interval / 2) measure();
    TopReading reading{.focus_changes = focus.changes, .rows = rows_};
    if (focus.loop) add_incidents(focus, reading);
    return reading;
  } catch (const std::runtime_error&) {
    agent_.reset();
    throw;
  }

 private:
  void measure() {
    if (!agent_) {
      last_ = agent_.emplace(find_agent(options_.loops.folder, kApiSocket)).list_loops(options_.loops);
      std::this_thread::sleep_for(first_interval_);
    }
    v1::ListLoopsResponse fleet = agent_->list_loops(options_.loops);
    last_at_ = loopcore::now();
    v1::ListIncidentsRequest open;
    open.set_only_open(true);
    open.set_limit(kMostIncidents);
    rows_ = text::loop_rows(last_, fleet, agent_->list_incidents(open));
    last_ = std::move(fleet);
  }

  void add_incidents(const TopFocus& focus, TopReading& reading) {
    v1::ListIncidentsRequest request;
    request.set_service_name(focus.loop->service_name());
    request.set_limit(kMostIncidents);
    const v1::ListIncidentsResponse list = agent_->list_incidents(request);
    for (const v1::Incident& incident : list.incidents()) {
      if (wording::loop_label(incident) == wording::loop_label(*focus.loop)) reading.incidents.push_back(incident);
      if (incident.id() == focus.incident_id) reading.incident_page = text::incident_page(incident);
    }
    if (reading.incident_page.empty()) reading.incident_page = "It is no longer stored.";
  }

  const TopOptions& options_;
  Nanos first_interval_;
  std::optional<ApiClient> agent_;
  v1::ListLoopsResponse last_;
  Instant last_at_;
  std::vector<text::LoopRow> rows_;
};

/// The agent is asked on another thread, so that keys work while it is slow.
void show_live(TopSource& source, Nanos interval, std::future<TopReading>& answer) {
  TopScreen screen;
  Instant asked_at;
  unsigned asked_about = 0;
  do {
    if (answer.valid() && answer.wait_for(0s) == std::future_status::ready) {
      try {
        screen.show(answer.get());
      } catch (const std::runtime_error& error) {
        screen.show({.problem = "Waiting for the agent: " + wording::printable(error.what())});
      }
    }
    if (!answer.valid() && (loopcore::now() - asked_at >= interval || asked_about != screen.focus().changes)) {
      asked_at = loopcore::now();
      asked_about = screen.focus().changes;
      answer = std::async(std::launch::async, &TopSource::read, &source, screen.focus());
    }
  } while (screen.turn(answer.valid() ? 20ms : 100ms));
}

}  // namespace

int top_command(const TopOptions& options) {
  const char* terminal = std::getenv("TERM");
  const bool is_live = isatty(STDOUT_FILENO) != 0 && isatty(STDIN_FILENO) != 0 && terminal != nullptr &&
                       terminal != std::string_view("dumb");
  TopSource source(options, is_live ? std::min<Nanos>(options.interval, 250ms) : options.interval);
  if (!is_live) {
    const TopReading reading = source.read({});
    if (reading.rows.empty()) say("no matching loop is attached");
    print(text::loop_table(reading.rows));
    return 0;
  }
  find_agent(options.loops.folder, kApiSocket);
  std::future<TopReading> answer;
  show_live(source, options.interval, answer);
  std::_Exit(0);  // Without waiting for an agent that is slow to answer.
}

}  // namespace loopscope
