#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "loopcore/segment/handshake.h"
#include "loopcore/terms/descriptor.h"

namespace loopcore {

/// Where the agent may be, according to the environment at the time of construction.
class AgentAddresses {
 public:
  AgentAddresses();

  /// A non-blocking connection to the first agent that answers and can be trusted, or none.
  [[nodiscard]] Descriptor connect() const;

 private:
  std::vector<sockaddr_un> addresses_;
  bool chosen_by_user_ = false;
};

enum class Sent { kWhole, kNoRoom, kBroken };

/// Never waits and raises no SIGPIPE. A negative `descriptor` passes none.
Sent send_message(int socket, std::span<const std::byte> message, int descriptor);

}  // namespace loopcore
