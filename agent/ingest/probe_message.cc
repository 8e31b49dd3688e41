#include "agent/ingest/probe_message.h"

#include <fmt/format.h>
#include <sys/socket.h>

#include <array>
#include <cstring>

#include "agent/ingest/refusal.h"
#include "loopcore/segment/handshake.h"

namespace loopscope {

namespace segment = loopcore::segment;

std::optional<ProbeMessage> receive_message(int socket) {
  std::array<char, segment::kLargestMessage> bytes;
  iovec body{bytes.data(), bytes.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{};
  header.msg_iov = &body;
  header.msg_iovlen = 1;
  header.msg_control = control.data();
  header.msg_controllen = CMSG_LEN(sizeof(int));  // Exactly one: the kernel closes any more.

  ssize_t size = recvmsg(socket, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  // A peer that exits with a request unread causes this once, ahead of the messages that it had sent.
  if (size < 0 && errno == ECONNRESET) size = recvmsg(socket, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (size < 0 && errno == EAGAIN) return std::nullopt;
  ProbeMessage message;
  if (size < 0) return message;
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&header); rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
    int descriptor = -1;
    std::memcpy(&descriptor, CMSG_DATA(rights), sizeof descriptor);
    message.file = passed_file(descriptor);
  }
  if ((header.msg_flags & MSG_TRUNC) != 0) throw Refusal(Refusal::kMalformed, "it sent an oversized message");
  if ((header.msg_flags & MSG_CTRUNC) != 0 && !message.file) {
    throw Refusal(Refusal::kLimit, "the agent is out of file descriptors");
  }
  message.bytes.assign(bytes.data(), static_cast<std::size_t>(size));
  return message;
}

ProcessInfo parse_hello(std::string_view untrusted, uid_t peer) {
  segment::Hello hello{.magic = 0, .version = 0};
  std::memcpy(static_cast<void*>(&hello), untrusted.data(), std::min(untrusted.size(), sizeof hello));
  if (hello.magic == segment::kMagic && hello.version != segment::kVersion) {
    throw Refusal(Refusal::kVersion,
                  fmt::format("its probe has format {}, and this agent reads format {}; use the probe "
                              "and the agent of one release",
                              hello.version, segment::kVersion));
  }
  if (hello.magic != segment::kMagic || untrusted.size() != sizeof hello) {
    throw Refusal(Refusal::kMalformed, "it is not a loopscope probe");
  }
  static const Nanos own_offset = segment::clock_offset();
  const std::string service_name = valid_utf8(hello.service_name.view());
  return {.uid = peer,
          .instance = hello.instance,
          .pid = hello.pid,
          .clock_ahead = std::clamp(hello.clock_offset, -kLongestTime, kLongestTime) - own_offset,
          .service_name = service_name.empty() ? "unknown_service" : service_name,
          .service_version = valid_utf8(hello.service_version.view()),
          .runtime = valid_utf8(hello.runtime.view()),
          .runtime_version = valid_utf8(hello.runtime_version.view()),
          .libuv_version = valid_utf8(hello.libuv_version.view()),
          .host = valid_utf8(hello.host.view())};
}

}  // namespace loopscope
