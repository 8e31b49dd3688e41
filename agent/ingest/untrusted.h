#pragma once

// Makes what a probe wrote safe to compute with and to pass on.

#include "agent/core/time.h"
#include "loopcore/segment/handshake.h"
#include "wording/wording.h"

namespace loopscope {

namespace segment = loopcore::segment;
using loopcore::Descriptor;

inline Instant agents_time(Instant untrusted, Nanos clock_ahead) {
  return Instant{bounded(untrusted.time_since_epoch()) - clock_ahead};
}

inline std::uint32_t narrowed(std::uint64_t count) {
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(count, UINT32_MAX));
}

template <std::size_t Size>
std::string text_of(const segment::Text<Size>& untrusted) {
  return wording::valid_utf8(segment::Text<Size>(untrusted).view());  // A copy, since a segment may change meanwhile.
}

}  // namespace loopscope
