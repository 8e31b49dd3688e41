#pragma once

#include <sys/types.h>

#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "agent/ingest/passed_file.h"
#include "agent/ingest/untrusted.h"
#include "loopcore/segment/descriptor.h"
#include "loopcore/segment/samples.h"

namespace loopscope {

using loopcore::Descriptor;

struct ProbeMessage {
  std::string bytes;  ///< Empty once the peer has closed the connection.
  PassedFile file{};

  /// Its start as that struct. What the message lacks of it is zero.
  template <class Struct>
  [[nodiscard]] std::unique_ptr<Struct> as() const {
    auto untrusted = std::make_unique<Struct>();
    std::memset(static_cast<void*>(untrusted.get()), 0, sizeof(Struct));
    std::memcpy(static_cast<void*>(untrusted.get()), bytes.data(), std::min(bytes.size(), sizeof(Struct)));
    return untrusted;
  }
  [[nodiscard]] loopcore::segment::MessageKind kind() const { return *as<loopcore::segment::MessageKind>(); }
};

/// Empty if nothing is waiting. Throws Refusal.
std::optional<ProbeMessage> receive_message(int socket);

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
};

/// Throws Refusal.
ProcessInfo parse_hello(std::string_view untrusted, uid_t peer);

}  // namespace loopscope
