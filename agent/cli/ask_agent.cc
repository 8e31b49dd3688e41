#include "agent/cli/ask_agent.h"

#include <thread>

#include "agent/api/api_client.h"
#include "agent/api/messages.h"

namespace loopscope {
namespace {

using Loops = std::vector<v1::Loop>;

/// A pid is all that an agent knows a process by, and those of two containers may be the same.
Loops loops_of(const ProcessInfo& process, ApiClient& agent) {
  Loops loops = agent.attached_loops({});
  std::erase_if(loops, [&](const v1::Loop& it) { return it.pid() != process.pid; });
  const auto is_other = [](const v1::Loop& one, const v1::Loop& other) {
    return one.service_name() != other.service_name() || one.process() != other.process();
  };
  return std::ranges::adjacent_find(loops, is_other) == loops.end() ? loops : Loops{};
}

/// The folder that the process itself was given comes first.
std::optional<ApiClient> find_its_agent(const OutsideProcess& process, const std::filesystem::path& chosen) {
  const std::string maps = process.text("maps");
  // Each loop with a probe has a segment. Without leave to look, only the agent can tell.
  if (!maps.empty() && maps.find("/memfd:loopscope") == std::string::npos) return std::nullopt;
  const std::string own = process.variable("LOOPSCOPE_DIR");
  const std::string place = process.path_of(own.starts_with('/') ? "root" : "cwd/") + own;
  std::vector<std::filesystem::path> folders;
  if (!own.empty()) folders.emplace_back(place);
  // A default agent may know a process of another container by the same pid.
  if (!chosen.empty() || process.info().pid == static_cast<std::uint32_t>(process.pid())) folders.push_back(chosen);
  for (const std::filesystem::path& folder : folders) {
    try {
      ApiClient agent(find_agent(folder, kApiSocket));
      if (!loops_of(process.info(), agent).empty()) return agent;
    } catch (const std::runtime_error&) {
      // The process can still be looked at from outside.
    }
  }
  return std::nullopt;
}

/// Its other counters go on counting from its start.
void count_since(const v1::Loop& before, v1::Loop& loop) {
  loop.set_busy_seconds(loop.busy_seconds() - before.busy_seconds());
  loop.set_idle_seconds(loop.idle_seconds() - before.idle_seconds());
  loop.set_iterations(loop.iterations() - before.iterations());
  loop.set_utilization(loop.busy_seconds() > 0 ? loop.busy_seconds() / (loop.busy_seconds() + loop.idle_seconds()) : 0);
  for (int index = 0; index < std::min(loop.phases_size(), before.phases_size()); ++index)
    loop.mutable_phases(index)->set_busy_seconds(loop.phases(index).busy_seconds() -
                                                 before.phases(index).busy_seconds());
}

}  // namespace

std::optional<v1::RunReport> ask_agent(const OutsideProcess& process, const DiagnoseOptions& options,
                                       const std::function<bool()>& is_wanted) {
  std::optional<ApiClient> agent = find_its_agent(process, options.folder);
  if (!agent) return std::nullopt;
  const ProcessInfo info = process.info();
  const Instant start = loopcore::now();
  const Loops before = loops_of(info, *agent);
  while (loopcore::now() < start + options.length && is_wanted()) std::this_thread::sleep_for(10ms);

  v1::RunReport report;
  for (v1::Loop& loop : loops_of(info, *agent)) {
    const auto is_same = [&](const v1::Loop& it) {
      return it.loop() == loop.loop() && it.uptime_seconds() <= loop.uptime_seconds() &&
             it.busy_seconds() <= loop.busy_seconds();
    };
    if (const auto same = std::ranges::find_if(before, is_same); same != before.end()) count_since(*same, loop);
    *report.add_loops() = std::move(loop);
  }
  if (report.loops().empty()) return report;
  v1::ListIncidentsRequest request;
  request.set_service_name(report.loops(0).service_name());
  *request.mutable_since() = to_message(start);
  const v1::ListIncidentsResponse listed = agent->list_incidents(request);
  for (const v1::Incident& incident : listed.incidents()) {
    if (incident.pid() == info.pid && incident.process() == report.loops(0).process())
      *report.add_incidents() = agent->get_incident(incident.id());
  }
  std::ranges::sort(*report.mutable_incidents(), std::greater{}, &v1::Incident::duration_seconds);
  return report;
}

}  // namespace loopscope
