#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "agent/api/api_client.h"
#include "agent/cli/commands.h"
#include "agent/cli/find_agent.h"
#include "agent/cli/output_file.h"
#include "agent/ingest/agent_folder.h"
#include "agent/store/incident_database.h"
#include "exporters/html/page.h"
#include "exporters/json/json.h"
#include "exporters/text/incident_text.h"
#include "exporters/text/stacks.h"

namespace loopscope {
namespace {

/// Asks the agent or, if a store is named or no agent runs, reads the store. The agent may have died with the pod.
template <class AskAgent, class ReadStore>
auto from_agent_or_store(const IncidentSource& source, AskAgent ask_agent, ReadStore read_store) {
  std::string no_agent;
  if (!source.has_state_flag && (source.state_folder.empty() || !source.folder.empty())) {
    std::filesystem::path folder;
    try {
      folder = find_agent(source.folder, kApiSocket);
    } catch (const std::runtime_error& error) {
      no_agent = error.what();
    }
    if (no_agent.empty()) {
      ApiClient agent(folder);
      return ask_agent(agent);
    }
  }
  const std::filesystem::path state = source.state_folder.empty() ? default_state_folder() : source.state_folder;
  if (source.state_folder.empty() && !std::filesystem::exists(state)) {
    throw std::runtime_error(no_agent + ", or name a store with --state-dir");
  }
  IncidentDatabase store = IncidentDatabase::open_for_reading(state);
  if (!no_agent.empty()) say("no agent is running, so this is from the store in " + state.string());
  return read_store(store);
}

}  // namespace

int incidents_command(const IncidentsOptions& options) {
  v1::ListIncidentsRequest request;
  request.set_service_name(valid_utf8(options.service_name));
  request.set_limit(options.limit);
  request.set_one_per_group(!options.all && !options.json);
  const v1::ListIncidentsResponse list = from_agent_or_store(
      options.source, [&](ApiClient& agent) { return agent.list_incidents(request); },
      [&](IncidentDatabase& store) { return store.list(request); });

  if (options.json) {
    for (const v1::Incident& incident : list.incidents()) print(json::line(incident));
  } else if (list.incidents().empty()) {
    say(options.service_name.empty() ? "no incidents"
                                     : fmt::format("no incidents of a service called {:?}", options.service_name));
  } else {
    print(text::incident_table(list));
  }
  if (list.incidents_size() == static_cast<int>(options.limit))
    say(fmt::format("these are the newest {}; see --limit", options.limit));
  return 0;
}

int show_command(const ShowOptions& options) {
  const std::string id = valid_utf8(std::string(absl::StripAsciiWhitespace(options.id)));
  const v1::Incident incident = from_agent_or_store(
      options.source, [&](ApiClient& agent) { return agent.get_incident(id); },
      [&](IncidentDatabase& store) { return store.get(id); });
  if (!options.html_file.empty()) OutputFile(options.html_file).write(html::page(incident));
  if (options.html_file == "-") return 0;
  if (options.folded && incident.stacks().empty())
    throw std::runtime_error("incident " + incident.id() + " has no stacks");
  print(options.json     ? json::document(incident)
        : options.folded ? text::folded(incident)
                         : text::incident_page(incident));
  return 0;
}

}  // namespace loopscope
