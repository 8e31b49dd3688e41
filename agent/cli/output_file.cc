#include "agent/cli/output_file.h"

#include <fcntl.h>

#include <system_error>
#include <utility>

namespace loopscope {

OutputFile::OutputFile(std::filesystem::path path)
    : path_(std::move(path)),
      file_(path_ == "-" ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                         : open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC)) {
  if (!file_ && (errno != ENOENT || access((path_.parent_path() / ".").c_str(), W_OK) != 0)) fail();
}

void OutputFile::write(std::string_view text) {
  if (!file_) file_ = loopcore::Descriptor(open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!file_) fail();
  if (!std::exchange(has_begun_, true)) {
    // A watched program may have left a shared pipe non-blocking.
    fcntl(file_.get(), F_SETFL, fcntl(file_.get(), F_GETFL) & ~O_NONBLOCK);
    if (path_ != "-" && !path_.string().starts_with("/dev/")) (void)!ftruncate(file_.get(), 0);
  }
  while (!text.empty()) {
    const ssize_t written = ::write(file_.get(), text.data(), text.size());
    if (written < 0 && errno != EINTR) fail();
    text.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(written, 0)));
  }
}

void OutputFile::fail() const {
  throw std::system_error(errno, std::generic_category(), "cannot write " + path_.string());
}

}  // namespace loopscope
