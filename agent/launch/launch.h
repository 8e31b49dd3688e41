#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace loopscope {

/// One line on stderr.
void say(std::string_view message);

/// As NODE_OPTIONS takes it.
std::string option_to_require(const std::string& script);

/// The folder above bin and libexec.
std::filesystem::path installation();
/// Where this installation keeps the probes.
std::filesystem::path probe_folder();
inline constexpr const char* kPreloadFolder = "preload";

/// Sets this process's environment so that the command and its children load the probe, and report to the agent in
/// `folder` (empty for the default). Throws if the probe is not installed beside this program.
void load_probe_into(const std::vector<std::string>& command, const std::filesystem::path& folder);

/// Becomes the command. If it cannot, it says why and returns the status that a shell would: 127 or 126.
int become(const std::vector<std::string>& command);

}  // namespace loopscope
