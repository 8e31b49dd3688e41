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

  /// Above 1, an incident that is soon over is reported only then, and updates are rarer.
  void set_thinning(int thinning) { thinning_ = thinning; }

  /// Adds those that are due. In a hurry it waits for no evidence.
  void report(Instant at, bool is_in_hurry, std::vector<Incident>& incidents) {
    constexpr std::size_t kMostWaiting = 64;
    is_in_hurry |= episodes_.size() > kMostWaiting;
    episodes_.remove_if([&](Entry& entry) {
      Episode& episode = *entry.episode;
      if (thinning_ > 1 && entry.reported_at == Instant{}) entry.reported_at = at;
      const bool is_over = episode.state != Outcome::kOpen;
      const bool is_due = is_over ? is_in_hurry || at - episode.ended_at >= episode.patience()
                                  : at - entry.reported_at >= update_after(episode);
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

  [[nodiscard]] Nanos update_after(const Episode& episode) const {
    return thinning_ > 1 ? std::min<Nanos>(100ms * thinning_, 1s) : episode.has_news ? 15ms : 100ms;
  }

  std::list<Entry> episodes_;
  int thinning_ = 1;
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
