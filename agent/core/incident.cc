#include "agent/core/incident.h"

#include <fmt/format.h>

namespace loopscope {

std::string incident_id(const LoopIdentity& loop, IncidentKind kind, Instant start) {
  const std::string key = fmt::format("{} {} {} {} {}", name_of(kind), loop.process.uid, loop.process.instance,
                                      loop.loop_number, (start + loop.process.clock_ahead).time_since_epoch().count());
  return fmt::format("{:012x}", std::hash<std::string>{}(key) >> 16U);
}

std::string group_of(const Incident& incident, const std::optional<Frame>& blamed) {
  const Function function = blamed ? *blamed->function : Function{};
  const std::uint32_t line = function.definition_line != 0 ? function.definition_line : blamed.value_or(Frame{}).line;
  std::uint64_t hash = 0xcbf29ce484222325;  // FNV-1a, which no library's release can change.
  for (const char byte :
       fmt::format("{:?}{:?}{:?}{}{:?}{:?}{:?}{}", incident.loop->process.service_name,
                   std::string_view(name_of(incident.kind)),
                   std::string_view(name_of(blamed ? Cause::kCpu : incident.cause)), incident.phase == Phase::kStartup,
                   function.name, function.file, function.module.value_or(""), function.name.empty() ? line : 0)) {
    hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  }
  return fmt::format("{:016x}", hash);
}

}  // namespace loopscope
