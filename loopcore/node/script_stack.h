#pragma once

#include <span>

#include "loopcore/node/served_request.h"
#include "loopcore/node/source_maps.h"

namespace loopcore::node {

/// What the two ways of taking a JavaScript stack have in common. Errands use it, so it may outlive its loop.
struct ScriptStackSender {
  HeldValues::Outside held;
  segment::ScriptName own_script;  ///< The probe's, whose frames are left out.
  SourceMaps source_maps;
  const bool* is_nested = nullptr;  ///< The recorder's. An inner run of the loop may have held another request.

  /// While the loop's thread stands still. It is safe in a signal handler.
  void read(ServedRequest& request) const {
    if (!read_own<bool>(reinterpret_cast<std::uintptr_t>(is_nested))) request.read(held);
  }
  /// For an errand.
  void send(const Outbox& outbox, const segment::SampleHeader& header, std::span<const segment::ScriptFrame> frames,
            const ServedRequest& request);
};

}  // namespace loopcore::node
