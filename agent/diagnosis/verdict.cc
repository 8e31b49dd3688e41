#include "agent/diagnosis/verdict.h"

namespace loopscope {
namespace {

class Judge {
 public:
  explicit Judge(const StallFacts& facts)
      : facts_(facts), observed_(facts.on_cpu + facts.asleep + facts.waiting_for_core + facts.stopped) {}

  /// A thread that was seen for too little of the stall may have been starved or stopped for the rest.
  [[nodiscard]] bool saw_enough() const {
    return observed_ > Nanos{0} && (observed_ * 3 >= facts_.duration || observed_ >= facts_.threshold * 3);
  }

  [[nodiscard]] bool is_suspended() const {
    return share(facts_.stopped) >= 0.5 || is_no_stall_without(facts_.stopped);
  }
  [[nodiscard]] bool is_starved() const { return is_no_stall_without(facts_.waiting_for_core + facts_.stopped); }
  [[nodiscard]] bool is_gc() const { return facts_.gc * 2 >= facts_.duration; }
  [[nodiscard]] bool is_asleep() const { return facts_.asleep > facts_.on_cpu; }

  [[nodiscard]] bool is_backlog() const {
    constexpr std::uint64_t kMany = 10;
    return facts_.callbacks >= kMany && facts_.longest_callback * 4 < facts_.duration &&
           seconds(facts_.duration) / static_cast<double>(facts_.callbacks) < seconds(facts_.threshold) / 2;
  }

  /// Many callbacks that each queue a tick refill the queue too, so that is ruled out first.
  [[nodiscard]] bool keeps_refilling(std::uint32_t refills) const {
    return facts_.longest_callback * 2 >= facts_.duration && refills >= 2 && refills * 2 >= facts_.refills.looks;
  }

 private:
  [[nodiscard]] double share(Nanos part) const { return seconds(part) / seconds(observed_); }

  /// A small share is within the readings' error. An open stall will grow, so there it takes more to excuse the code.
  [[nodiscard]] bool is_no_stall_without(Nanos part) const {
    return share(part) >= (facts_.is_open ? 0.5 : 0.2) &&
           seconds(facts_.duration) * (1 - share(part)) < seconds(facts_.threshold);
  }

  const StallFacts& facts_;
  Nanos observed_;
};

}  // namespace

Cause verdict(const StallFacts& facts) {
  const Judge judge(facts);
  if (!judge.saw_enough()) return Cause::kUnknown;
  if (judge.is_suspended()) return Cause::kSuspended;
  if (judge.is_starved()) return Cause::kCpuStarved;
  if (judge.is_gc()) return Cause::kGc;
  if (judge.keeps_refilling(facts.refills.ticks)) return Cause::kTickStarvation;
  if (judge.keeps_refilling(facts.refills.microtasks)) return Cause::kMicrotaskStarvation;
  if (judge.is_backlog()) return Cause::kBacklog;
  if (judge.is_asleep()) return facts.knows_system_call ? Cause::kBlockingCall : Cause::kUnknown;
  return Cause::kCpu;
}

}  // namespace loopscope
