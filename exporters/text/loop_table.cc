#include "exporters/text/loop_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "wording/phrases.h"

namespace loopscope::text {
namespace {

using namespace wording;

constexpr long kBarCells = 16;
/// Fewer would point at whatever they happened to meet.
constexpr std::uint32_t kLeastRecentSamples = 5;

double busy_in(const v1::Loop& loop, const char* phase) {
  const auto found = std::ranges::find(loop.phases(), phase, &v1::PhaseFigures::phase);
  return found == loop.phases().end() ? 0 : found->busy_seconds();
}

std::string phase_bar(const v1::Loop& before, const v1::Loop& after, double utilization) {
  std::array<double, kPhaseSymbols.size()> spent{};
  double all = 0;
  for (std::size_t i = 0; i < spent.size(); ++i) {
    spent[i] = std::max(busy_in(after, kPhaseSymbols[i].phase) - busy_in(before, kPhaseSymbols[i].phase), 0.0);
    all += spent[i];
  }
  const long busy_cells = std::lround(utilization * kBarCells);
  std::string cells;
  double so_far = 0;
  for (std::size_t i = 0; i < spent.size() && all > 0; ++i) {
    so_far += spent[i];
    cells.resize(static_cast<std::size_t>(std::lround(so_far / all * static_cast<double>(busy_cells))),
                 kPhaseSymbols[i].letter);
  }
  cells.resize(static_cast<std::size_t>(busy_cells), kUnknownPhaseSymbol);
  cells.resize(kBarCells, kIdleSymbol);
  return cells;
}

/// Empty if there was no value in between.
std::string mean_between(const v1::Histogram& before, const v1::Histogram& after) {
  if (after.count() <= before.count()) return "";
  return duration((after.sum_seconds() - before.sum_seconds()) / static_cast<double>(after.count() - before.count()));
}

std::string pool_cell(const v1::Loop& before, const v1::Loop& after) {
  const auto pool = std::ranges::find(after.queues(), "thread_pool", &v1::QueueFigures::queue);
  if (pool == after.queues().end()) return "-";
  const std::string wait = mean_between(before.thread_pool_wait(), after.thread_pool_wait());
  return grouped(pool->depth()) + (wait.empty() || wait == "0" ? "" : ", " + wait);
}

std::string queues_cell(const v1::Loop& loop) {
  std::multimap<std::uint32_t, std::string, std::greater<>> deepest;
  for (const v1::QueueFigures& queue : loop.queues()) {
    if (queue.depth() > 0 && queue.queue() != "thread_pool") deepest.emplace(queue.depth(), printable(queue.queue()));
  }
  std::string cell;
  for (const auto& [depth, queue] : deepest)
    cell += fmt::format("{}{} {}", cell.empty() ? "" : ", ", grouped(depth), queue);
  return cell.empty() ? "empty" : cell;
}

std::string blocked_phrase(const v1::Loop& loop, const v1::ListIncidentsResponse& open_incidents) {
  if (loop.blocked_seconds() <= 0) return "";
  std::string phrase =
      duration(loop.blocked_seconds()) + (loop.phase().empty() ? "" : " in " + printable(loop.phase()));
  // By id, because the store may still hold this loop's previous stall as open.
  const auto incident = std::ranges::find(open_incidents.incidents(), loop.open_stall_id(), &v1::Incident::id);
  if (incident == open_incidents.incidents().end()) return phrase;
  return phrase + ", " + printable(incident->cause()) +
         (incident->has_culprit() ? ": " + place(incident->culprit()) : "");
}

void add_heaviest(const v1::RecentWork& work, LoopRow& row) {
  if (work.samples() < kLeastRecentSamples) return;
  const auto with_share = [&](double part, const std::string& name) {
    return percent(part, work.seconds()) + ' ' + name;
  };
  if (work.has_route()) row.route = with_share(work.route().seconds(), route_phrase(work.route()));
  if (!work.has_function()) return;
  row.function = with_share(work.function().seconds(), place(work.function().frame()));
  row.short_function = with_share(work.function().seconds(), short_place(work.function().frame()));
}

}  // namespace

bool is_same_loop(const v1::Loop& one, const v1::Loop& other) {
  return one.pid() == other.pid() && one.attach_time().seconds() == other.attach_time().seconds() &&
         one.attach_time().nanos() == other.attach_time().nanos();
}

std::optional<double> utilization_between(const v1::Loop& before, const v1::Loop& after) {
  const double busy = after.busy_seconds() - before.busy_seconds();
  const double whole = busy + after.idle_seconds() - before.idle_seconds();
  return whole > 0 ? std::optional(std::clamp(busy / whole, 0.0, 1.0)) : std::nullopt;
}

std::vector<LoopRow> loop_rows(const v1::ListLoopsResponse& before, const v1::ListLoopsResponse& after,
                               const v1::ListIncidentsResponse& open_incidents) {
  std::map<std::string, const v1::Loop*> earlier;
  for (const v1::Loop& loop : before.loops()) {
    if (loop.attached()) earlier[loop_label(loop)] = &loop;
  }
  std::map<std::string, const v1::RecentWork*> recent;
  for (const v1::RecentWork& work : after.recent_work()) recent[loop_label(work)] = &work;
  std::vector<LoopRow> rows;
  for (const v1::Loop& loop : after.loops()) {
    if (!loop.attached()) continue;
    const v1::Loop* in_slot = earlier[loop_label(loop)];
    const v1::Loop& start =
        in_slot != nullptr && is_same_loop(*in_slot, loop) ? *in_slot : v1::Loop::default_instance();
    const std::optional<double> utilization = utilization_between(start, loop);
    const std::string lateness = mean_between(start.timer_lateness(), loop.timer_lateness());
    rows.push_back({loop, utilization, utilization ? percent(*utilization) : "-",
                    phase_bar(start, loop, utilization.value_or(0)), lateness.empty() ? "-" : lateness,
                    pool_cell(start, loop), queues_cell(loop), blocked_phrase(loop, open_incidents)});
    if (const v1::RecentWork* work = recent[loop_label(loop)]) add_heaviest(*work, rows.back());
  }
  // In whole percent, so that quiet loops do not keep changing places.
  std::ranges::sort(rows, {}, [](const LoopRow& row) {
    return std::tuple(-row.loop.blocked_seconds(), -std::lround(row.utilization.value_or(0) * 100),
                      std::string_view(row.loop.service_name()), row.loop.process(), std::string_view(row.loop.loop()));
  });
  return rows;
}

std::string loop_table(const std::vector<LoopRow>& rows) {
  std::size_t label_width = 4;
  std::size_t queues_width = 6;
  std::size_t route_width = 5;
  std::size_t function_width = 8;
  for (const LoopRow& row : rows) {
    label_width = std::max(label_width, loop_label(row.loop).size());
    queues_width = std::max(queues_width, row.queues.size());
    route_width = std::max(route_width, row.route.size());
    function_width = std::max(function_width, row.function.size());
  }
  constexpr std::string_view kRow = "{:<{}}  {:>7}  {:>4}  {:<16}  {:>7}  {:<14}  {:<{}}  {:<{}}  {:<{}}  {}\n";
  std::string table = fmt::format(kRow, "LOOP", label_width, "PID", "BUSY", "PHASES", "LATE", "POOL", "QUEUES",
                                  queues_width, "ROUTE", route_width, "FUNCTION", function_width, "BLOCKED");
  const auto or_dash = [](const std::string& cell) { return cell.empty() ? "-" : cell; };
  for (const LoopRow& row : rows) {
    table += fmt::format(kRow, loop_label(row.loop), label_width, row.loop.pid(), row.busy, row.bar, row.lateness,
                         row.pool, row.queues, queues_width, or_dash(row.route), route_width, or_dash(row.function),
                         function_width, or_dash(row.blocked));
  }
  return table;
}

}  // namespace loopscope::text
