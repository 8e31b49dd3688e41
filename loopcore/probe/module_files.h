#pragma once

#include <cstdint>
#include <span>

#include "loopcore/probe/stack_source.h"

namespace loopcore {

/// For an errand. Sends the agent each program and library that any of these words points into, unless it has them
/// already. It reads /proc/self/maps and takes none of the loader's locks, which the blocked thread may be holding.
void send_modules(const Outbox& outbox, std::uintptr_t pc, std::span<const std::uint64_t> stack_words);

}  // namespace loopcore
