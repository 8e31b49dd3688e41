#pragma once

// Each command returns its exit status, or throws with a message for the user.

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "agent/cli/settings.h"
#include "agent/core/loop.h"
#include "agent/core/names.h"
#include "agent/launch/launch.h"

namespace loopscope {

inline constexpr int kFailure = 1;
inline constexpr int kBadUsage = 2;
inline constexpr int kOwnCodeBlocked = 3;

/// A wrong command line, of a kind that only its command can tell.
struct BadUsage : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// To stdout. Throws if that fails.
void print(std::string_view text);

/// $XDG_STATE_HOME/loopscope, or ~/.local/state/loopscope.
std::filesystem::path default_state_folder();

/// The folder in which an agent answers on `socket_name`: the chosen one or, with none chosen, a default one.
/// Throws, with a message that says what is wrong and what to do.
std::filesystem::path find_agent(const std::filesystem::path& chosen, const char* socket_name);

struct AgentOptions {
  std::filesystem::path folder;  ///< Empty for the default, here and below.
  std::vector<Address> metrics_addresses{{"127.0.0.1", 9788}};
  std::optional<Address> grpc_address;
  // Paths of PEM files.
  std::string grpc_certificate;
  std::string grpc_key;
  std::string grpc_client_authority;
  bool logs_json = false;
  DiagnosisOptions diagnosis;
};
int agent_command(const AgentOptions& options);

struct RunOptions {
  std::vector<std::string> command;
  std::filesystem::path json_file;
  std::filesystem::path html_file;
  std::vector<Address> metrics_addresses;
  DiagnosisOptions diagnosis;
  std::vector<std::string> allowed;
};
int run_command(const RunOptions& options);

struct ExecOptions {
  std::vector<std::string> command;
  std::filesystem::path folder;
};
int exec_command(const ExecOptions& options);

/// Which loops of which agent.
struct LoopChoice : LoopFilter {
  std::filesystem::path folder;
};

struct TailOptions {
  LoopChoice loops;
  Nanos min_duration = kLongSpan;
  bool json = false;
};
int tail_command(const TailOptions& options);

struct TopOptions {
  LoopChoice loops;
  Nanos interval = std::chrono::seconds{1};
};
int top_command(const TopOptions& options);

struct RecordOptions {
  LoopChoice loops;
  std::filesystem::path file;
  std::optional<Nanos> length;
  Nanos min_duration = std::chrono::microseconds{100};
};
int record_command(const RecordOptions& options);

struct StatusOptions {
  std::filesystem::path folder;
  bool json = false;
};
int status_command(const StatusOptions& options);

int install_probe_command(const std::filesystem::path& folder);

struct StoreSource {
  std::filesystem::path folder;
  std::filesystem::path state_folder;
  bool has_state_flag = false;  ///< The variable, which an image sets for its agent, does not outrank that agent.
};

/// As the user typed them.
struct SpanChoice {
  std::string since;
  std::string until;
};

struct ProfileOptions {
  StoreSource source;
  LoopFilter loops{};
  std::optional<Nanos> length{};
  SpanChoice span{};
  std::string against{};
  std::string route{};
  std::filesystem::path html_file{};
  std::filesystem::path pprof_file{};
  bool folded = false;
  bool json = false;
};
/// It samples from now on, unless an option asks for what is stored.
int profile_command(const ProfileOptions& options);
int stored_profile_command(const ProfileOptions& options);

struct IncidentsOptions {
  StoreSource source;
  SpanChoice span;
  std::string service_name;
  std::uint32_t limit = 100;
  bool all = false;
  bool by_total = false;
  bool json = false;
};
int incidents_command(const IncidentsOptions& options);

struct DiagnoseOptions {
  std::optional<pid_t> pid;
  std::filesystem::path folder;
  Nanos length = 2s;
  Nanos stall_threshold = kDefaultStallThreshold;
  std::filesystem::path html_file;
  bool json = false;
};
int diagnose_command(const DiagnoseOptions& options);

struct ShowOptions {
  StoreSource source;
  std::string id;
  std::filesystem::path html_file;
  bool folded = false;
  bool json = false;
};
int show_command(const ShowOptions& options);

}  // namespace loopscope
