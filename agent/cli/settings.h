#pragma once

// Parsers of what users type. Each throws std::invalid_argument, with a message that says how to write it.

#include <string>
#include <string_view>

#include "agent/daemon/options.h"

namespace loopscope {

/// "100ms", "1.5s", "1m30s", "30d". A number with no unit is refused, unless it is 0.
Nanos parse_duration(std::string_view text);

/// "64MB", "512 KiB". Both spellings count in 1024s.
std::int64_t parse_size(std::string_view text);

bool is_loopback(const Address& address);

/// "127.0.0.1:9788", "[::1]:9788", "localhost:9788", or ":9788" for every interface.
Address parse_address(std::string_view text);

}  // namespace loopscope
