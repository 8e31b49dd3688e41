#include "agent/ingest/agent_folder.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cstring>

#include "loopcore/segment/handshake.h"

namespace loopscope {

namespace segment = loopcore::segment;

AgentFolder::AgentFolder(const std::filesystem::path& path) : path_(std::filesystem::absolute(path)) {
  const auto failure = [this](std::string_view why) {
    return std::runtime_error(fmt::format("cannot use the folder {}: {}", path_.string(), why));
  };
  if (!segment::socket_address(probe_socket().string())) throw failure("its path is too long for a Unix socket");

  std::error_code error;
  if (std::filesystem::create_directories(path_, error)) {
    // A folder that was asked for by name may be meant for other users' probes.
    chmod(path_.c_str(), path_ == segment::user_folder() ? 0700 : 0755);
  }
  if (error) throw failure(error.message());

  struct stat status {};
  if (stat(path_.c_str(), &status) != 0 || access(path_.c_str(), W_OK | X_OK) != 0) throw failure(std::strerror(errno));
  if (status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    throw failure("other users can write in it, and could pose as the agent; name a new folder inside it");
  }
  // A file of its own, because anyone who can read the folder could lock that.
  lock_ = loopcore::Descriptor(open((path_ / "agent.lock").c_str(), O_CREAT | O_RDWR | O_CLOEXEC, 0600));
  if (!lock_) throw failure(std::strerror(errno));
  if (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0) throw failure("another agent is running there");
  remove_sockets();
}

std::filesystem::path AgentFolder::probe_socket() const { return path_ / segment::kProbeSocket; }

void AgentFolder::remove_sockets() const {
  unlink(probe_socket().c_str());
  unlink(api_socket().c_str());
}

}  // namespace loopscope
