#include <absl/strings/ascii.h>

#include "agent/cli/output_file.h"
#include "agent/cli/store_source.h"
#include "exporters/html/page.h"
#include "exporters/json/json.h"
#include "exporters/text/incident_text.h"
#include "exporters/text/stacks.h"
#include "wording/wording.h"

namespace loopscope {

int show_command(const ShowOptions& options) {
  const std::string id = wording::valid_utf8(std::string(absl::StripAsciiWhitespace(options.id)));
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
