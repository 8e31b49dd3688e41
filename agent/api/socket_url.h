#pragma once

#include <fcntl.h>
#include <fmt/format.h>

#include <filesystem>
#include <string>

#include "loopcore/terms/descriptor.h"

namespace loopscope {

/// gRPC reads a socket's address as a URL and as a list, and has no way to quote all of %, #, ? and a comma. This one
/// leads through a descriptor of the socket's folder, and is good for as long as it lives.
class SocketUrl {
 public:
  explicit SocketUrl(const std::filesystem::path& socket)
      : folder_(open(socket.parent_path().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)),
        text_(fmt::format("unix:/proc/self/fd/{}/{}", folder_.get(), socket.filename().string())) {}

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  loopcore::Descriptor folder_;
  std::string text_;
};

}  // namespace loopscope
