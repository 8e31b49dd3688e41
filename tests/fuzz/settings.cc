// The input is the value of a flag.

#include "agent/cli/settings.h"

#include <cstdint>
#include <cstdlib>
#include <stdexcept>

namespace {

template <class Holds>
void must_hold_or_be_refused(Holds holds) try {
  if (!holds()) std::abort();
} catch (const std::invalid_argument&) {
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace loopscope;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  must_hold_or_be_refused([&] { return parse_duration(text) == bounded(parse_duration(text)); });
  must_hold_or_be_refused([&] { return parse_size(text) > 0; });
  must_hold_or_be_refused([&] { return parse_address(text).port <= UINT16_MAX; });
  return 0;
}
