#include "agent/profile/sample_weigher.h"

#include <utility>

namespace loopscope {
namespace {

/// The two kinds come by different ways, so they are this far out of order at most.
constexpr Nanos kInOrderAfter = 80ms;
/// More than this was not the sampled code's: the process was stopped or starved, or could not be sampled.
constexpr Nanos kHeaviest = 4 * kProfilePeriod;
constexpr Nanos kGiveUpAfter = 10s;
constexpr std::size_t kRecentStalls = 64;
// What a probe says is not trusted, and must not fill the store or its memory.
constexpr std::size_t kMostWaiting = 4096;
constexpr int kMostInASecond = 512;
constexpr std::size_t kMostRoutes = 2000;
constexpr Nanos kLongestWay = 30s;

}  // namespace

SampleWeigher::SampleWeigher(const LoopIdentity& loop, Nanos stall_threshold)
    : labels_{loop.process.service_name, loop.process.service_version, loop.process.host, loop.slot, {}, {}, false,
              loop.process.resource},
      knows_phases_(loop.can(kPhaseTimes)),
      stall_threshold_(stall_threshold) {}

void SampleWeigher::observe(const Reading& reading) {
  if (!busy_) counted_until_ = reading.busy;
  if (!busy_ || (reading.in_progress && reading.phase == Phase::kStartup)) busy_before_ = reading.busy;
  busy_ = reading.busy;

  const auto note = [this](const Iteration& iteration) {
    if (iteration.duration < stall_threshold_ || (!stalls_.empty() && stalls_.back() == iteration.start)) return;
    stalls_.push_back(iteration.start);
    if (stalls_.size() > kRecentStalls) stalls_.pop_front();
  };
  std::ranges::for_each(reading.stalls, note);
  if (reading.in_progress) note(*reading.in_progress);
  const bool is_undecided = reading.in_progress && reading.in_progress->duration < stall_threshold_;
  undecided_ = is_undecided ? std::optional(reading.since) : std::nullopt;
}

void SampleWeigher::add(const Sample& sample, Instant at) {
  if (!sample.is_periodic) {
    // An iteration is picked for being long. So its first sample says nothing of what came before it.
    const bool is_first =
        std::exchange(last_dense_iteration_, sample.time.iteration_since) != sample.time.iteration_since;
    if (is_first || sample.weight == 0ns || sample.weight > kProfilePeriod) return;
  }
  if (at - second_since_ >= 1s) std::tie(second_since_, in_this_second_) = std::pair(at, 0);
  if (waiting_.size() >= kMostWaiting || ++in_this_second_ > kMostInASecond) return;
  const auto taken_at = [](const Waiting& it) { return it.sample.time.at; };
  Waiting added{sample, at};
  added.sample.time.at = std::clamp(sample.time.at, at - kLongestWay, at);
  waiting_.insert(std::ranges::upper_bound(waiting_, taken_at(added), {}, taken_at), std::move(added));
}

std::vector<BusySample> SampleWeigher::take(Instant at, bool is_in_hurry) {
  std::vector<BusySample> weighed;
  for (; !waiting_.empty(); waiting_.pop_front()) {
    const auto& [sample, arrived] = waiting_.front();
    if (!is_in_hurry && (at - arrived < kInOrderAfter || undecided_ == sample.time.iteration_since)) break;
    weigh(sample, weighed);
  }
  if (const Nanos owed = busy_.value_or(0ns) - std::max(counted_until_, busy_before_);
      waiting_.empty() && owed > kGiveUpAfter) {
    counted_until_ = *busy_ - kHeaviest;
    weighed.push_back({labels_, at, {nullptr, 0, owed - kHeaviest}});
  }
  return weighed;
}

bool SampleWeigher::is_within_dense_sample(Instant at) const {
  const auto next = std::ranges::find(waiting_, false, [](const Waiting& it) { return it.sample.is_periodic; });
  return next != waiting_.end() && next->sample.time.at - next->sample.weight < at;
}

void SampleWeigher::weigh(const Sample& sample, std::vector<BusySample>& weighed) {
  if (sample.phase != Phase::kStartup) counted_until_ = std::max(counted_until_, busy_before_);
  if (!sample.is_periodic) return count(sample, sample.weight, weighed);
  if (is_within_dense_sample(sample.time.at)) return;
  if (sample.is_asleep) return count(sample, kProfilePeriod, weighed);

  const Nanos owed = std::min(sample.busy, busy_.value_or(0ns) + 1s) - counted_until_;
  if (owed > 0ns) count(sample, std::min(owed, kHeaviest), weighed);
  if (owed <= kHeaviest) return;
  counted_until_ += owed - kHeaviest;
  weighed.push_back({labels_, sample.time.at, {nullptr, 0, owed - kHeaviest}});
}

void SampleWeigher::count(const Sample& sample, Nanos weight, std::vector<BusySample>& weighed) {
  counted_until_ = bounded(counted_until_ + weight);
  BusyLabels& labels = weighed.emplace_back(BusySample{labels_, sample.time.at, {sample.stack, 1, weight}}).labels;
  if (sample.request) labels.route = sample.request->as_route();
  if (routes_.size() < kMostRoutes) routes_.insert(labels.route);
  if (!labels.route.pattern.empty() && !routes_.contains(labels.route)) labels.route = {"other", "other"};
  if (knows_phases_) labels.phase = sample.phase;
  labels.is_in_stall = sample.phase != Phase::kStartup && std::ranges::count(stalls_, sample.time.iteration_since) > 0;
}

}  // namespace loopscope
