#include "agent/core/incident.h"

#include <fmt/format.h>

namespace loopscope {

std::string incident_id(const LoopIdentity& loop, IncidentKind kind, Instant start) {
  const std::string key = fmt::format("{} {} {} {} {}", name_of(kind), loop.process.uid, loop.process.instance,
                                      loop.loop_number, (start + loop.process.clock_ahead).time_since_epoch().count());
  return fmt::format("{:012x}", std::hash<std::string>{}(key) >> 16U);
}

std::string group_of(const Incident& incident) {
  const Function culprit = incident.culprit ? *incident.culprit->function : Function{};
  std::uint64_t hash = 0xcbf29ce484222325;  // FNV-1a, which no library's release can change.
  for (const char byte :
       fmt::format("{:?}{:?}{:?}{}{:?}{:?}{:?}{}", incident.loop->process.service_name,
                   std::string_view(name_of(incident.kind)), std::string_view(name_of(incident.cause)),
                   incident.phase == Phase::kStartup, culprit.name, culprit.file, culprit.module.value_or(""),
                   incident.culprit && culprit.name.empty() ? incident.culprit->line : 0)) {
    hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  }
  return fmt::format("{:016x}", hash);
}

}  // namespace loopscope
