#include "agent/daemon/repeats.h"

#include <utility>

namespace loopscope {
namespace {

constexpr Nanos kSumFor = 10s;
/// Logs are rotated, so the details must come again.
constexpr Nanos kKnownFor = 10min;
/// One this long may be the last thing that the process does.
constexpr Nanos kAlwaysInFull = 1s;

}  // namespace

Repeats::Repeats(std::function<void(const Sum&)> report) : report_(std::move(report)) {}

bool Repeats::take(const std::string& group, const Incident& incident, bool was_logged) {
  const Instant at = loopcore::now();
  std::erase_if(logged_at_, [at](const auto& entry) { return at - entry.second > kKnownFor; });
  const bool is_new = logged_at_.try_emplace(group, at).second;
  if (is_new || was_logged || incident.duration >= kAlwaysInFull || incident.state > Outcome::kEnded) return false;
  if (incident.state == Outcome::kOpen) return true;

  const std::lock_guard lock(mutex_);
  Sum& sum = sums_.try_emplace(group, Sum{group, incident}).first->second;
  sum = {group, incident, sum.count + 1, sum.total + incident.duration, std::max(sum.longest, incident.duration)};
  has_sums_.notify_one();
  return true;
}

void Repeats::run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (has_sums_.wait(lock, stop, [this] { return !sums_.empty(); })) {
    has_sums_.wait_for(lock, stop, kSumFor, [] { return false; });
    for (const auto& [group, sum] : std::exchange(sums_, {})) report_(sum);
  }
}

}  // namespace loopscope
