#include "agent/fleet/slot_table.h"

#include <span>
#include <vector>

namespace loopscope {

std::uint32_t SlotTable::take_process_slot(const ProcessInfo& info, const std::optional<SavedPlace>& saved) {
  const std::string& service = info.service_name;
  const auto is_free = [&](std::uint32_t process) {
    const auto found = processes_.find({service, process});
    return found == processes_.end() || (!found->second.taken && found->second.uid == info.uid);
  };
  std::uint32_t process =
      saved && saved->slot.process < kMostSlots && is_free(saved->slot.process) ? saved->slot.process : 0;
  while (!is_free(process)) ++process;
  processes_[{service, process}] = {info.uid, true};
  return process;
}

void SlotTable::free_process_slot(const std::string& service, std::uint32_t process) {
  processes_.at({service, process}).taken = false;
  forget_if_unused(service, process);
}

SavedPlace SlotTable::take_loop_slot(const std::string& service, std::uint32_t process, bool is_main,
                                     const std::optional<SavedPlace>& saved, const Totals& counted) {
  const auto is_free = [&](std::uint32_t loop) {
    const auto found = loops_.find({service, {process, loop}});
    return found == loops_.end() || found->second.vacant_since;
  };
  Slot slot{process, is_main ? 0U : 1U};
  if (saved && saved->slot.loop < kMostSlots && is_free(saved->slot.loop)) slot.loop = saved->slot.loop;
  while (!is_free(slot.loop)) ++slot.loop;

  if (loops_.size() >= kMostSlots) forget_longest_vacant();
  const auto [entry, is_new] = loops_.try_emplace({service, slot});
  entry->second.vacant_since.reset();
  if (!saved) return {slot, entry->second.totals};
  if (is_new && saved->slot == slot) return {slot, saved->offset};
  // Its past was counted under other labels, or is part of the slot's totals already.
  return {slot, entry->second.totals - counted};
}

void SlotTable::free_loop_slot(const LoopRef& loop, const Totals& totals, const std::vector<JobFigures>& jobs,
                               Instant at) {
  constexpr std::size_t kMostKinds = 64;
  LoopSlot& slot = loops_.at({loop->process.service_name, loop->slot}) = {at, loop, totals};
  for (const JobFigures& it : std::span(jobs).first(std::min(jobs.size(), kMostKinds)))
    slot.jobs.push_back({.kind = it.kind, .family = it.family, .thread_time = it.thread_time});
}

void SlotTable::add_vacant(Instant since, std::vector<LoopSnapshot>& loops) const {
  std::vector<const decltype(loops_)::value_type*> vacant;
  for (const auto& entry : loops_) {
    if (entry.second.vacant_since >= since) vacant.push_back(&entry);
  }
  std::ranges::sort(vacant, std::greater{}, [](const auto* entry) { return *entry->second.vacant_since; });
  for (const auto* entry : std::span(vacant).first(std::min(vacant.size(), kMostVacantShown))) {
    loops.push_back({entry->second.last_occupant, entry->second.totals, Outcome::kEnded});
  }
}

void SlotTable::forget_longest_vacant() {
  const auto oldest = std::ranges::min_element(
      loops_, {}, [](const auto& entry) { return entry.second.vacant_since.value_or(Instant::max()); });
  if (!oldest->second.vacant_since) return;
  const auto [service, slot] = oldest->first;
  loops_.erase(oldest);
  forget_if_unused(service, slot.process);
}

void SlotTable::forget_if_unused(const std::string& service, std::uint32_t process) {
  const auto loop = loops_.lower_bound({service, {process, 0}});
  const bool has_loop = loop != loops_.end() && loop->first.first == service && loop->first.second.process == process;
  if (!has_loop && !processes_.at({service, process}).taken) processes_.erase({service, process});
}

}  // namespace loopscope
