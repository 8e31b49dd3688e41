#include <fmt/format.h>

#include <cstring>
#include <vector>

#include "agent/cli/commands.h"
#include "loopcore/segment/handshake.h"

namespace loopscope {
namespace {

namespace segment = loopcore::segment;

/// Zero if the agent is there.
int knock(const std::filesystem::path& path, bool must_be_trusted) {
  const auto address = segment::socket_address(path.string());
  if (!address) return ENAMETOOLONG;
  const int type = path.filename() == segment::kProbeSocket ? SOCK_SEQPACKET : SOCK_STREAM;
  const loopcore::Descriptor socket(::socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (connect(socket.get(), reinterpret_cast<const sockaddr*>(&*address), sizeof *address) != 0) return errno;
  return !must_be_trusted || segment::is_trusted_agent(socket.get()) ? 0 : EPERM;
}

}  // namespace

std::filesystem::path find_agent(const std::filesystem::path& chosen, const char* socket_name) {
  const std::vector<std::string> folders =
      chosen.empty() ? std::vector<std::string>{segment::user_folder(), segment::kSystemFolder}
                     : std::vector{std::filesystem::absolute(chosen).string()};
  std::string problem = fmt::format("no agent is running in {}; start one with `loopscope agent{}`",
                                    fmt::join(folders, " or "), chosen.empty() ? "" : " --dir " + folders.front());
  for (std::filesystem::path folder : folders) {
    const int error = knock(folder / socket_name, chosen.empty());
    if (error == 0) return folder;
    if (error == ENOENT || error == ECONNREFUSED) continue;
    problem =
        fmt::format("cannot reach the agent in {}: {}", folder.string(),
                    error == EACCES || error == EPERM ? "it belongs to another user; run this as that user or as root"
                                                      : std::strerror(error));
  }
  throw std::runtime_error(problem);
}

}  // namespace loopscope
