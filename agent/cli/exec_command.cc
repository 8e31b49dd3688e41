#include <fmt/format.h>

#include "agent/cli/commands.h"
#include "loopcore/segment/handshake.h"

namespace loopscope {

int exec_command(const ExecOptions& options) {
  const char* consequence = "The program runs unwatched";
  try {
    load_probe_into(options.command, options.folder);
    consequence = "The probe will connect when it can";
    find_agent(options.folder, loopcore::segment::kProbeSocket);
  } catch (const std::exception& error) {
    say(fmt::format("{}. {}.", error.what(), consequence));
  }
  return become(options.command);
}

}  // namespace loopscope
