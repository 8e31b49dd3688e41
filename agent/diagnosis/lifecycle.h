#pragma once

#include <list>
#include <utility>

#include "agent/core/incident.h"

namespace loopscope {

/// One incident in the making. A detector opens and ends it, and the Lifecycle says when it is reported.
class Episode {
 public:
  virtual ~Episode() = default;

  [[nodiscard]] virtual Incident describe(Instant at) const = 0;
  /// How long its last evidence may take to come in, once it is over.
  [[nodiscard]] virtual Nanos patience() const { return {}; }

  void end(Instant at, Outcome how) {
    if (state == Outcome::kOpen) std::tie(state, ended_at) = std::pair(how, at);
  }

  Outcome state = Outcome::kOpen;
  Instant ended_at;
  bool has_news = true;  ///< That must not wait for the next regular update.
};

/// Every kind of incident goes this way: it is reported as it opens, then every so often, and once more when it is
/// over.
class Lifecycle {
 public:
  void open(std::shared_ptr<Episode> episode) { episodes_.push_back({std::move(episode)}); }

  /// Adds those that are due. In a hurry it waits for no evidence.
  void report(Instant at, bool is_in_hurry, std::vector<Incident>& incidents) {
    constexpr Nanos kUpdateEvery = 100ms;
    constexpr Nanos kNewsEvery = 15ms;
    constexpr std::size_t kMostWaiting = 64;
    is_in_hurry |= episodes_.size() > kMostWaiting;
    episodes_.remove_if([&](Entry& entry) {
      Episode& episode = *entry.episode;
      const bool is_over = episode.state != Outcome::kOpen;
      const bool is_due = is_over ? is_in_hurry || at - episode.ended_at >= episode.patience()
                                  : at - entry.reported_at >= (episode.has_news ? kNewsEvery : kUpdateEvery);
      if (!is_due) return false;
      episode.has_news = false;
      incidents.push_back(episode.describe(entry.reported_at = at));
      return is_over;
    });
  }

  [[nodiscard]] bool is_empty() const { return episodes_.empty(); }

 private:
  struct Entry {
    std::shared_ptr<Episode> episode;
    Instant reported_at{};
  };
  std::list<Entry> episodes_;
};

/// Finds one kind of incident in one loop's readings. It has no clock and does no I/O.
class Detector {
 public:
  virtual void observe(const Reading& reading, Lifecycle& lifecycle) = 0;
  virtual void loop_left(Instant at, Outcome how) = 0;

 protected:
  ~Detector() = default;
};

}  // namespace loopscope
