#pragma once

#include <filesystem>

#include "agent/core/names.h"
#include "loopcore/terms/descriptor.h"

namespace loopscope {

/// The folder in which probes and clients find an agent, held by that agent alone.
class AgentFolder {
 public:
  /// Creates it if need be, and clears away a dead agent's sockets. Throws, with a message for the user.
  explicit AgentFolder(const std::filesystem::path& path);
  AgentFolder(const AgentFolder&) = delete;
  AgentFolder& operator=(const AgentFolder&) = delete;
  ~AgentFolder() { remove_sockets(); }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::filesystem::path probe_socket() const;
  [[nodiscard]] std::filesystem::path api_socket() const { return path_ / kApiSocket; }

 private:
  void remove_sockets() const;

  std::filesystem::path path_;
  loopcore::Descriptor lock_;
};

}  // namespace loopscope
