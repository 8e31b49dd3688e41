#pragma once

#include <fmt/format.h>

#include <list>
#include <system_error>
#include <vector>

#include "agent/cli/settings.h"
#include "agent/model/fleet.h"
#include "exporters/prometheus/metrics_server.h"

namespace loopscope {

struct MetricsServers {
  /// Throws, with a message for the user.
  MetricsServers(Fleet& fleet, const std::vector<Address>& addresses) {
    for (const Address& address : addresses) {
      try {
        const int port = servers
                             .emplace_back(
                                 address.host, address.port, [&fleet] { return fleet.list_slots(); },
                                 [&fleet](const char* why) {
                                   fleet.refused({Refusal::kLimit, why}, std::nullopt);
                                 })
                             .port();
        urls.push_back(fmt::format("http://{}/metrics", Address{address.host, port}.text()));
      } catch (const std::system_error& error) {
        throw std::runtime_error(fmt::format("cannot serve metrics on {}: {}; choose another --metrics-addr",
                                             address.text(), error.code().message()));
      }
    }
  }

  std::list<prometheus::MetricsServer> servers;
  std::vector<std::string> urls;
};

}  // namespace loopscope
