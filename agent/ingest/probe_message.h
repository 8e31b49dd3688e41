#pragma once

#include <cstring>

#include "agent/core/loop.h"
#include "agent/detached/passed_file.h"
#include "agent/ingest/untrusted.h"

namespace loopscope {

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
  [[nodiscard]] segment::MessageKind kind() const { return *as<segment::MessageKind>(); }
};

// These throw Refusal.

/// Empty if nothing is waiting.
std::optional<ProbeMessage> receive_message(int socket);
ProcessInfo parse_hello(std::string_view untrusted, uid_t peer);
/// Any message after the offers.
std::variant<SampleReply, SymbolWork> parse_evidence(const ProbeMessage& untrusted, Nanos clock_ahead);

}  // namespace loopscope
