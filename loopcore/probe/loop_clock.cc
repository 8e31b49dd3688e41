#include "loopcore/probe/loop_clock.h"

#include <fcntl.h>

#include <array>
#include <cmath>
#include <string_view>

#include "loopcore/terms/descriptor.h"

namespace loopcore {
namespace {

using namespace std::chrono_literals;

constexpr Nanos kReach = 200us;
constexpr Nanos kRateMeasuredOver = 10ms;
/// A reading that took more counts than this was interrupted, and ties no count to a time.
constexpr std::uint64_t kSlowestReading = 500;

/// The kernel has then checked that the counter is steady, and the same on every core.
bool kernel_uses_counter() {
  std::array<char, 8> name{};
  const Descriptor file(open("/sys/devices/system/clocksource/clocksource0/current_clocksource", O_RDONLY | O_CLOEXEC));
  return read(file.get(), name.data(), name.size() - 1) > 0 && std::string_view(name.data()) == "tsc\n";
}

}  // namespace

LoopClock::LoopClock() : has_counter_(kernel_uses_counter()) {}

Instant LoopClock::read_and_anchor() {
  const std::uint64_t before = read_counter();
  const Instant at = loopcore::now();
  const std::uint64_t took = read_counter() - before;
  reach_ = 0;
  if (has_counter_ && took <= kSlowestReading) {
    anchor_ = {before + took / 2, at};
    if (at - rate_since_.at >= kRateMeasuredOver) measure_rate();
    if (is_rate_steady_) reach_ = (static_cast<std::uint64_t>(kReach.count()) << kRateShift) / rate_;
  }
  return last_ = std::max(last_, at);
}

/// A suspend, a move to another machine or a hard slew of the clock gives one that disagrees with the last.
void LoopClock::measure_rate() {
  const auto nanos = static_cast<double>((anchor_.at - rate_since_.at).count());
  const auto counts = static_cast<double>(anchor_.count - rate_since_.count);
  const double rate = std::clamp(nanos / counts, 0.01, 100.0) * (std::uint64_t{1} << kRateShift);
  is_rate_steady_ = std::abs(rate - static_cast<double>(rate_)) < rate / 10'000;
  rate_ = static_cast<std::uint64_t>(rate);
  rate_since_ = anchor_;
}

}  // namespace loopcore
