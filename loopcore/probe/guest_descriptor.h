#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "loopcore/terms/descriptor.h"

namespace loopcore {

/// A descriptor kept open inside someone else's program, which may close it and get the same number for a file of its
/// own. So it is checked to be the same file before each use, and before it is closed.
class GuestDescriptor {
 public:
  GuestDescriptor() = default;
  GuestDescriptor(const GuestDescriptor&) = delete;
  GuestDescriptor& operator=(const GuestDescriptor&) = delete;
  ~GuestDescriptor() { reset(); }

  void reset(Descriptor descriptor = {}) {
    if (const int number = get(); number >= 0) close(number);
    // A program started without standard streams must not print into the probe's files.
    if (descriptor && descriptor.get() <= STDERR_FILENO) {
      descriptor = Descriptor(fcntl(descriptor.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    }
    number_ = descriptor.release();
    file_ = file_of(number_);
  }

  /// Negative if there is none, or the program has closed it.
  [[nodiscard]] int get() const { return number_ >= 0 && file_of(number_) == file_ ? number_ : -1; }

 private:
  using File = std::pair<dev_t, ino_t>;

  static File file_of(int number) {
    struct stat status {};
    return number >= 0 && fstat(number, &status) == 0 ? File{status.st_dev, status.st_ino} : File{};
  }

  int number_ = -1;
  File file_;
};

}  // namespace loopcore
