#pragma once

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <stdexcept>
#include <string>

namespace loopcore {

/// Why a loop cannot be watched. Hosts catch it, and let the program run on.
class AttachError : public std::runtime_error {
 public:
  AttachError(const std::string& what, int error_number) : std::runtime_error(what), error_number_(error_number) {}

  static AttachError from_errno(const char* call) {
    const int error_number = errno;
    return {std::string(call) + ": " + std::strerror(error_number), error_number};
  }

  [[nodiscard]] int error_number() const { return error_number_; }

 private:
  int error_number_;
};

/// For a host that has nobody to return an error to.
inline void say_once_not_watched(const std::exception& error) {
  static std::atomic_flag has_said;
  if (!has_said.test_and_set()) dprintf(STDERR_FILENO, "loopscope: a loop is not watched: %s\n", error.what());
}

}  // namespace loopcore
