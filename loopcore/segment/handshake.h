#pragma once

// How a probe finds the agent, and what the two say.
//
// A process connects once to the SOCK_SEQPACKET socket kProbeSocket in the agent's folder. It sends a Hello with its
// pidfd (none where the kernel has no pidfds), then an Offer with the memfd of each of its loops, now and as they
// appear. After a reconnection it says all of that again. The agent sends Requests. samples.h has the later messages.

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>

#include "loopcore/segment/layout.h"
#include "loopcore/segment/samples.h"
#include "loopcore/terms/descriptor.h"

namespace loopcore::segment {

inline constexpr const char* kFolderVariable = "LOOPSCOPE_DIR";
inline constexpr const char* kSystemFolder = "/run/loopscope";
inline constexpr const char* kProbeSocket = "probe.sock";

inline std::string user_folder() {
  const char* runtime = std::getenv("XDG_RUNTIME_DIR");
  if (runtime != nullptr && *runtime == '/') return std::string(runtime) + "/loopscope";
  return "/tmp/loopscope-" + std::to_string(geteuid());
}

/// Empty if the path is too long for a socket.
inline std::optional<sockaddr_un> socket_address(std::string_view path) {
  sockaddr_un address{};
  if (path.size() >= sizeof address.sun_path) return std::nullopt;
  address.sun_family = AF_UNIX;
  path.copy(address.sun_path, path.size());
  return address;
}

/// For the default folders, whose names anyone can guess. What a probe sends is sensitive.
inline bool is_trusted_agent(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return false;
  if (peer.uid == 0 || peer.uid == geteuid()) return true;
  // Only root can create this folder, so root chose its owner.
  struct stat folder {};
  return stat(kSystemFolder, &folder) == 0 && folder.st_uid == peer.uid;
}

/// How far a process's time namespace shifts CLOCK_MONOTONIC.
inline Nanos clock_offset(const char* path = "/proc/self/timens_offsets") {
  std::array<char, 128> text{};
  const Descriptor offsets(open(path, O_RDONLY | O_CLOEXEC));
  constexpr std::string_view kLabel = "monotonic";
  if (read(offsets.get(), text.data(), text.size() - 1) <= 0 || !std::string_view(text.data()).starts_with(kLabel))
    return {};
  char* rest = nullptr;
  const std::chrono::seconds seconds{std::strtoll(&text[kLabel.size()], &rest, 10)};
  return seconds + Nanos{std::strtoll(rest, nullptr, 10)};
}

inline constexpr std::array kResourceKeys{"service.namespace", "service.instance.id", "deployment.environment.name",
                                          "deployment.environment"};

/// `magic` and `version` keep their places in every version, so that a mismatch can be named.
struct Hello {
  std::uint64_t magic = kMagic;
  std::uint32_t version = kVersion;
  std::uint32_t pid = 0;       ///< As the process sees it. For display only: it is not unique across containers.
  std::uint64_t instance = 0;  ///< Random. With the peer's uid, this is the process's identity.
  Nanos clock_offset{};
  Text<128> service_name;
  Text<64> service_version;
  Text<16> runtime;
  Text<32> runtime_version;
  Text<32> libuv_version;
  Text<64> host;
  // From the program's OTEL_RESOURCE_ATTRIBUTES, in the order of kResourceKeys.
  std::array<Text<128>, 4> resource;
  Role role = Role::kService;
};

enum class RequestKind : std::uint32_t {
  kContinue,  ///< An Offer was read, so the socket has room again.
  kMeasureAcceptQueue,
  kSample,
  kFollow,  ///< Likewise, and more samples of the same iteration follow for as long as this is repeated.
  /// Send the periodic sample, if one has been taken, and take the next after some more time on the CPU.
  kProfile,
  kProfileSleep,  ///< Likewise, and if the loop is busy but asleep, take a periodic sample now.
  kJobStacks,     ///< Send those that have not been sent.
};

struct Request {
  RequestKind kind;
  std::uint32_t loop_number;
};

}  // namespace loopcore::segment
