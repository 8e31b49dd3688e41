#pragma once

#include <array>

#include "loopcore/node/held_values.h"
#include "loopcore/segment/samples.h"

namespace loopcore::node {

/// The 'request' event, and the 'end' of a body. Their files differ between versions of Node.
bool hands_over_request(const segment::ScriptFrame& frame);

/// The HTTP request that was last handed to the program. It is the one being served only if a stack proves that.
class ServedRequest {
 public:
  /// While the loop's thread stands still. It is safe in a signal handler.
  void read(HeldValues::Outside held);
  /// If its first `frames` show the handing over.
  void add_to(segment::ScriptStack& stack, std::size_t frames) const;

 private:
  // Each ends with a zero.
  std::array<char16_t, sizeof segment::ScriptStack::method + 1> method_{};
  std::array<char16_t, sizeof segment::ScriptStack::path + 1> url_{};
  std::array<char16_t, sizeof segment::ScriptStack::traceparent + 1> traceparent_{};
};

}  // namespace loopcore::node
