#pragma once

#include <map>

#include "agent/ingest/segment_reader.h"

namespace loopscope {

/// Hands out the small numbers that label processes and loops, and carries a slot's counters from one occupant to the
/// next. So a restart makes no new series, and no counter goes back.
class SlotTable {
 public:
  static constexpr std::uint32_t kMostSlots = 8192;
  /// Each is some 400 series, and a build or a test run can leave thousands.
  static constexpr std::size_t kMostVacantShown = 64;

  /// The saved slot if it is free, else the lowest. A slot is never passed on to another user.
  std::uint32_t take_process_slot(const ProcessInfo& info, const std::optional<SavedPlace>& saved);
  void free_process_slot(const std::string& service, std::uint32_t process);

  /// `counted` is what earlier agents have exported of this loop, if `saved` says that there were any.
  SavedPlace take_loop_slot(const std::string& service, std::uint32_t process, bool is_main,
                            const std::optional<SavedPlace>& saved, const Totals& counted);
  void free_loop_slot(const LoopRef& loop, const Totals& totals, const std::vector<JobFigures>& jobs, Instant at);
  /// The thread time of its earlier occupants.
  [[nodiscard]] const std::vector<JobFigures>& jobs_of(const std::string& service, Slot slot) const {
    return loops_.at({service, slot}).jobs;
  }

  /// Adds the latest of the slots that nobody has taken since they were freed at `since` or later.
  void add_vacant(Instant since, std::vector<LoopSnapshot>& loops) const;

 private:
  struct ProcessSlot {
    uid_t uid;
    bool taken;
  };
  struct LoopSlot {
    std::optional<Instant> vacant_since;
    LoopRef last_occupant;
    Totals totals;
    std::vector<JobFigures> jobs{};
  };

  void forget_longest_vacant();
  void forget_if_unused(const std::string& service, std::uint32_t process);

  std::map<std::pair<std::string, std::uint32_t>, ProcessSlot> processes_;
  std::map<std::pair<std::string, Slot>, LoopSlot> loops_;
};

}  // namespace loopscope
