#pragma once

#include <filesystem>

namespace loopscope {

/// The folder in which an agent answers on `socket_name`: the chosen one or, with none chosen, a default one.
/// Throws, with a message that says what is wrong and what to do.
std::filesystem::path find_agent(const std::filesystem::path& chosen, const char* socket_name);

}  // namespace loopscope
