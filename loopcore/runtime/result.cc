#include "loopcore/result.h"

#include <uv.h>

#include <array>
#include <string>

namespace loopcore {
namespace {

/// For the errors that only libuv has, such as the resolver's.
class UvCategory final : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "libuv"; }
  [[nodiscard]] std::string message(int status) const override {
    std::array<char, 128> text{};
    return uv_strerror_r(status, text.data(), text.size());
  }
};

}  // namespace

std::error_code uv_error(int negative_status) {
  static const UvCategory uv_category;
  if (negative_status > UV_EAI_ADDRFAMILY) return {-negative_status, std::generic_category()};
  return {negative_status, uv_category};
}

}  // namespace loopcore
