#include "loopcore/probe/agent_socket.h"

#include <linux/capability.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>

namespace loopcore {
namespace {

/// Whoever starts a privileged program must not choose who gets its stacks. Like Node with NODE_OPTIONS, this makes an
/// exception for one that may only bind low ports.
bool may_trust_environment() {
  if (getauxval(AT_SECURE) == 0) return true;
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> sets{};
  return getauxval(AT_UID) == getauxval(AT_EUID) && getauxval(AT_GID) == getauxval(AT_EGID) &&
         syscall(SYS_capget, &header, sets.data()) == 0 && sets[0].permitted == 1U << CAP_NET_BIND_SERVICE &&
         sets[1].permitted == 0;
}

}  // namespace

AgentAddresses::AgentAddresses() {
  const auto add = [this](const std::string& folder) {
    if (const auto address = segment::socket_address(folder + "/" + segment::kProbeSocket)) {
      addresses_.push_back(*address);
    }
  };
  const char* chosen = std::getenv(segment::kFolderVariable);
  chosen_by_user_ = chosen != nullptr && *chosen != '\0';
  if (chosen_by_user_ && !may_trust_environment()) {
    chosen_by_user_ = false;
    dprintf(STDERR_FILENO,
            "loopscope: this program has raised privileges, so it ignores %s and looks for an agent in %s\n",
            segment::kFolderVariable, segment::kSystemFolder);
  }
  if (!chosen_by_user_) {
    add(segment::user_folder());
    add(segment::kSystemFolder);
  } else if (std::array<char, sizeof(sockaddr_un)> here{};
             *chosen != '/' && getcwd(here.data(), here.size()) != nullptr) {
    add(std::string(here.data()) + "/" + chosen);  // The program may change its folder before the next attempt.
  } else {
    add(chosen);
  }
}

Descriptor AgentAddresses::connect() const {
  for (const sockaddr_un& address : addresses_) {
    Descriptor socket(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (!socket || ::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) continue;
    if (chosen_by_user_ || segment::is_trusted_agent(socket.get())) return socket;
  }
  return {};
}

Sent send_message(int socket, std::span<const std::byte> message, int descriptor) {
  iovec body{const_cast<std::byte*>(message.data()), message.size()};
  msghdr header{};
  header.msg_iov = &body;
  header.msg_iovlen = 1;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  if (descriptor >= 0) {
    header.msg_control = control.data();
    header.msg_controllen = control.size();
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(sizeof(int));
    std::memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
  }
  if (sendmsg(socket, &header, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0) return Sent::kWhole;
  return errno == EAGAIN ? Sent::kNoRoom : Sent::kBroken;
}

}  // namespace loopcore
