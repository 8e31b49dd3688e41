#pragma once

#include "agent/api/api_client.h"
#include "agent/cli/commands.h"
#include "agent/store/incident_database.h"

namespace loopscope {

/// Asks the agent or, if a store is named or no agent runs, reads the store. The agent may have died with the pod.
template <class Database = IncidentDatabase, class AskAgent, class ReadStore>
auto from_agent_or_store(const StoreSource& source, AskAgent ask_agent, ReadStore read_store) {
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
  Database store = Database::open_for_reading(state);
  if (!no_agent.empty()) say("no agent is running, so this is from the store in " + state.string());
  return read_store(store);
}

}  // namespace loopscope
