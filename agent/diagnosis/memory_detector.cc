#include "agent/diagnosis/memory_detector.h"

#include "agent/diagnosis/memory_wording.h"

namespace loopscope {
namespace {

constexpr std::size_t kMostPoints = 64;
/// A worker that Node has ended is gone within this.
constexpr Nanos kTimeToEnd = 5s;
/// For the parent to collect the process, after which its status may be known.
constexpr Nanos kWaitForStatus = 40ms;

}  // namespace

struct MemoryDetector::End final : Episode {
  explicit End(Incident whole) : incident(std::move(whole)) {}

  [[nodiscard]] Nanos patience() const override { return kWaitForStatus; }
  [[nodiscard]] Incident describe(Instant /*at*/) const override { return incident; }

  Incident incident;
};

void MemoryDetector::observe(const Reading& reading, Lifecycle& lifecycle) {
  lifecycle_ = &lifecycle;
  if (!reading.heap || reading.heap->limit == 0) return;
  HeapSizes heap = *reading.heap;
  const HeapSizes& last = heap_ ? *heap_ : heap;
  if (reading.since != before_iteration_.at) before_iteration_ = {reading.since, heap_ ? last.used : UINT64_MAX};
  if (!heap_ || heap.full_gcs != last.full_gcs) add_live({reading.at, heap.live.value_or(heap.used)});
  if (heap.limit > std::exchange(last_limit_, heap.limit) && heap_) reach(MemoryEnd::kLimitReached, reading.at);
  if (heap.abort_reason && end_ != MemoryEnd::kAborted) reach(MemoryEnd::kAborted, reading.at);
  heap.limit = last.limit;
  heap.live_limit = last.live_limit;
  heap_ = std::move(heap);
}

void MemoryDetector::add_live(Point point) {
  if (!live_.empty() && point.bytes <= live_.front().bytes) live_.clear();
  if (live_.size() == kMostPoints) {
    // The point whose neighbours are the nearest goes, so the rest stay spread over the whole time.
    std::size_t densest = 1;
    const auto gap = [this](std::size_t index) { return live_[index + 1].at - live_[index - 1].at; };
    for (std::size_t index = 2; index + 1 < live_.size(); ++index)
      densest = gap(index) < gap(densest) ? index : densest;
    live_.erase(live_.begin() + static_cast<std::ptrdiff_t>(densest));
  }
  live_.push_back(point);
}

void MemoryDetector::reach(MemoryEnd end, Instant at) {
  end_ = std::max(end_, end);
  end_at_ = at;
  explained_ = MemoryEnd::kNone;
}

void MemoryDetector::killed_by_kernel(Instant at, std::optional<std::uint64_t> resident_bytes) {
  if (end_ == MemoryEnd::kAborted) return;
  reach(MemoryEnd::kKilled, at);
  resident_bytes_ = resident_bytes;
}

MemoryEvidence MemoryDetector::evidence_since(Instant start) const {
  MemoryEvidence evidence{heap_, end_at_ >= start || end_ > MemoryEnd::kLimitReached ? end_ : MemoryEnd::kNone,
                          resident_bytes_};
  if (!heap_) return evidence;
  const Point& last = live_.back();
  evidence.filled_by_stall = before_iteration_.at == start && last.bytes > before_iteration_.bytes &&
                             (last.bytes - before_iteration_.bytes) * 2 > heap_->room();
  // From where it last was near its lowest, so that days of health do not hide a leak of an hour.
  const std::uint64_t near_lowest = live_.front().bytes + (last.bytes - live_.front().bytes) / 10;
  const Point& from =
      *std::ranges::find_if(live_.rbegin(), live_.rend(), [&](const Point& it) { return it.bytes <= near_lowest; });
  evidence.growth = last.bytes - from.bytes;
  evidence.grown_in = last.at - from.at;
  return evidence;
}

void MemoryDetector::loop_left(Instant at, Outcome how) {
  const bool is_main = loop_->slot.loop == 0;
  const bool is_the_end =
      end_ == MemoryEnd::kAborted || (end_ == MemoryEnd::kKilled && is_main) ||
      (end_ == MemoryEnd::kLimitReached && !is_main && how == Outcome::kEnded && at - end_at_ < kTimeToEnd);
  if (!is_the_end || explained_ >= end_ || lifecycle_ == nullptr) return;
  Incident incident{loop_, IncidentKind::kMemory, end_at_,
                    {},    Cause::kOutOfMemory,   end_ == MemoryEnd::kAborted ? Outcome::kProcessDied : how};
  incident.memory = evidence_since(end_at_);
  incident.summary =
      (end_ == MemoryEnd::kLimitReached ? "The worker ran out of memory: " : "The process ran out of memory: ") +
      memory_phrase(incident) + ".";
  incident.advice = memory_advice(incident);
  const auto episode = std::make_shared<End>(std::move(incident));
  episode->end(at, how);
  lifecycle_->open(episode);
}

}  // namespace loopscope
