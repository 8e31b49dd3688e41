#pragma once

#include <fnmatch.h>
#include <sys/types.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "agent/core/time.h"

namespace loopscope {

using ConnectionId = std::uint64_t;
/// OpenTelemetry's attributes of a program, beyond its name and version. Null if it has none.
using ResourceRef = std::shared_ptr<const std::map<std::string, std::string>>;

/// A watched process, as its Hello and its socket describe it.
struct ProcessInfo {
  uid_t uid = 0;
  std::uint64_t instance = 0;
  std::uint32_t pid = 0;
  Nanos clock_ahead{};  ///< Its monotonic clock minus the agent's.
  std::string service_name;
  std::string service_version;
  std::string runtime;
  std::string runtime_version;
  std::string libuv_version;
  std::string host;
  ResourceRef resource{};
  Role role = Role::kService;
};

/// Which services are watched, by patterns of their names as a shell has them.
struct ServiceChoice {
  std::vector<std::string> only;  ///< With none, all but launchers are.
  std::vector<std::string> excluded;

  [[nodiscard]] bool takes(const ProcessInfo& process) const {
    const auto fits = [&](const std::string& pattern) {
      return fnmatch(pattern.c_str(), process.service_name.c_str(), 0) == 0;
    };
    if (std::ranges::any_of(excluded, fits)) return false;
    return only.empty() ? process.role == Role::kService : std::ranges::any_of(only, fits);
  }
};

/// A loop's labels within its service. Loop 0 is the main one.
struct Slot {
  std::uint32_t process;
  std::uint32_t loop;

  [[nodiscard]] std::string loop_name() const { return loop == 0 ? "main" : "worker-" + std::to_string(loop); }
  auto operator<=>(const Slot&) const = default;
};

/// What never changes about a watched loop.
struct LoopIdentity {
  ProcessInfo process;
  Slot slot;
  std::uint32_t loop_number;
  std::uint32_t abilities;
  Instant attached_at;

  [[nodiscard]] bool can(Ability ability) const { return (abilities & ability) != 0; }
};
using LoopRef = std::shared_ptr<const LoopIdentity>;

/// An empty name matches all.
struct LoopFilter {
  std::string service_name;
  std::string loop;

  [[nodiscard]] bool matches(const std::string& service, Slot slot) const {
    return (service_name.empty() || service_name == service) && (loop.empty() || loop == slot.loop_name());
  }
  [[nodiscard]] bool matches(const LoopIdentity& it) const { return matches(it.process.service_name, it.slot); }
};

}  // namespace loopscope
