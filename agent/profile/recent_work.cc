#include "agent/profile/recent_work.h"

namespace loopscope {
namespace {

/// A loop that stalls all the time gives 250 samples a second, and a probe may make up more.
constexpr std::size_t kMostPieces = 2560;

}  // namespace

void RecentWork::add(const std::vector<BusySample>& samples, Instant at) {
  for (const auto& [labels, taken_at, seen] : samples) {
    if (labels.phase == Phase::kStartup) continue;
    std::deque<Piece>& pieces = pieces_[{labels.service_name, labels.slot}];
    Piece& piece = pieces.emplace_back(Piece{taken_at, seen.weight, seen.samples, labels.is_in_stall, labels.route});
    if (seen.stack) {
      const Frame& line = answerable_line(*seen.stack);
      piece.line = line;
      piece.is_innermost = &line == seen.stack->data();
    }
    while (!pieces.empty() && (pieces.size() > kMostPieces || pieces.front().at < at - kWindow)) pieces.pop_front();
  }
  if (at - swept_at_ < kWindow) return;
  swept_at_ = at;
  std::erase_if(pieces_, [at](const auto& it) { return it.second.empty() || it.second.back().at < at - kWindow; });
}

RecentWork::Heaviest RecentWork::of(const LoopIdentity& loop, Instant at) const {
  Heaviest heaviest;
  const auto found = pieces_.find({loop.process.service_name, loop.slot});
  if (found == pieces_.end()) return heaviest;

  struct OfFunction {
    Nanos whole{};
    Nanos itself{};
    std::map<std::uint64_t, std::pair<Nanos, const Frame*>> lines;
  };
  std::map<Route, BusySummary::Time> routes;
  std::map<const Function*, OfFunction> functions;
  for (const Piece& piece : found->second) {
    // The slot may have been another loop's until a moment ago.
    if (piece.at < std::max(at - kWindow, loop.attached_at)) continue;
    heaviest.whole = bounded(heaviest.whole + piece.weight);
    heaviest.samples += piece.samples;
    if (!piece.route.pattern.empty()) routes[piece.route].add(piece.weight, piece.is_in_stall);
    if (!piece.line.function) continue;
    OfFunction& function = functions[piece.line.function.get()];
    function.whole += piece.weight;
    if (piece.is_innermost) function.itself += piece.weight;
    auto& line = function.lines[piece.line.position()];
    line = {line.first + piece.weight, &piece.line};
  }

  const auto whole_of = [](const auto& entry) { return entry.second.whole; };
  if (!routes.empty()) std::tie(heaviest.route, heaviest.of_route) = *std::ranges::max_element(routes, {}, whole_of);
  if (functions.empty()) return heaviest;
  const OfFunction& function = std::ranges::max_element(functions, {}, whole_of)->second;
  heaviest.line =
      *std::ranges::max_element(function.lines, {}, [](const auto& it) { return it.second.first; })->second.second;
  heaviest.of_function = function.whole;
  heaviest.of_function_itself = function.itself;
  return heaviest;
}

}  // namespace loopscope
