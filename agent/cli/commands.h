#pragma once

// Each command returns its exit status, or throws with a message for the user.

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "agent/cli/settings.h"
#include "loopcore/segment/layout.h"

namespace loopscope {

inline constexpr int kFailure = 1;
inline constexpr int kBadUsage = 2;

/// One line on stderr.
void say(std::string_view message);

struct AgentOptions {
  std::filesystem::path folder;  ///< Empty for the default, here and below.
  std::vector<Address> metrics_addresses{{"127.0.0.1", 9788}};
  std::optional<Address> grpc_address;
  Nanos stall_threshold = loopcore::segment::kDefaultStallThreshold;
};
int agent_command(const AgentOptions& options);

struct RunOptions {
  std::vector<std::string> command;
  std::filesystem::path json_file;
  std::vector<Address> metrics_addresses;
  Nanos stall_threshold = loopcore::segment::kDefaultStallThreshold;
};
int run_command(const RunOptions& options);

struct ExecOptions {
  std::vector<std::string> command;
  std::filesystem::path folder;
};
int exec_command(const ExecOptions& options);

struct TailOptions {
  std::filesystem::path folder;
  std::string service_name;
  std::string loop;
  Nanos min_duration = loopcore::segment::kLongSpan;
  bool json = false;
};
int tail_command(const TailOptions& options);

}  // namespace loopscope
