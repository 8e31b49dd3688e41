#pragma once

#include <stdexcept>
#include <string>

namespace loopscope {

/// The agent turns something away. The reason is a metric's label, and the message goes to the log.
class Refusal : public std::runtime_error {
 public:
  static constexpr const char* kMalformed = "malformed";
  static constexpr const char* kVersion = "version";
  static constexpr const char* kLimit = "limit";

  Refusal(const char* reason, const std::string& message) : std::runtime_error(message), reason_(reason) {}
  [[nodiscard]] const char* reason() const { return reason_; }

 private:
  const char* reason_;
};

}  // namespace loopscope
