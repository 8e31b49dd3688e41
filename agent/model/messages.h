#pragma once

// Turns a segment's records, which may hold anything, into the API's messages.

#include <optional>

#include "agent/model/loop_identity.h"
#include "loopscope/v1/span.pb.h"

namespace loopscope {

using Names = decltype(segment::Segment::names);

/// Empty for a span that this probe cannot vouch for. Brief spans have no names, and need none here.
std::optional<v1::Span> to_message(const LoopIdentity& loop, const segment::Span& untrusted, const Names* names);
v1::Span to_message(const LoopIdentity& loop, const segment::LateTimer& untrusted, const Names& names);
v1::Incident to_message(const LoopIdentity& loop, const segment::Stall& untrusted, const Names& names);

v1::Incident new_incident(const LoopIdentity& loop, const char* kind, Instant start, Nanos duration);
v1::Span stall_span(const v1::Incident& stall, std::uint64_t iteration);

}  // namespace loopscope
