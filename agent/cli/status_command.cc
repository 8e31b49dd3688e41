#include "agent/api/api_client.h"
#include "agent/cli/commands.h"
#include "exporters/json/json.h"
#include "exporters/text/status_page.h"

namespace loopscope {

int status_command(const StatusOptions& options) {
  const std::filesystem::path folder = find_agent(options.folder, kApiSocket);
  const v1::ListLoopsResponse fleet = ApiClient(folder).list_loops({});
  const text::Status status = text::status(fleet, folder.string());
  print(options.json ? json::document(fleet) : status.page);
  return status.problems == 0 ? 0 : kFailure;
}

}  // namespace loopscope
