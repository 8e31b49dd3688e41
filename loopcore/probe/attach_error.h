#pragma once

#include <cerrno>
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

}  // namespace loopcore
