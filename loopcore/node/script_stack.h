#pragma once

#include <span>

#include "loopcore/heap/source_maps.h"
#include "loopcore/probe/stack_source.h"

namespace loopcore::node {

/// What the two ways of taking a JavaScript stack have in common. Errands use it, so it may outlive its loop.
struct ScriptStackSender {
  segment::ScriptName own_script;  ///< The probe's, whose frames are left out.
  SourceMaps source_maps;

  /// For an errand.
  void send(const Outbox& outbox, const segment::SampleHeader& header, std::span<const segment::ScriptFrame> frames,
            const segment::RequestText& request = {});
};

}  // namespace loopcore::node
