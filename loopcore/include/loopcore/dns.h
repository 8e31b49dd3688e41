#pragma once

#include <string>
#include <vector>

#include "loopcore/loop.h"
#include "loopcore/result.h"

namespace loopcore::dns {

/// A host's IPv4 and IPv6 addresses, in the system resolver's order. Lookups get at most half of the thread pool.
Promise<Result<std::vector<std::string>>> lookup(Loop& loop, const std::string& host);

}  // namespace loopcore::dns
