// The input is a list of writes into a segment, with ticks of the agent between them.

#include <fuzzer/FuzzedDataProvider.h>

#include <span>

#include "tests/fuzz/watched_fleet.h"

namespace {

using loopcore::segment::Segment;

/// Most of a segment is ring slots that nothing reads until a count says so. These are where that starts.
constexpr std::array kParts{
    offsetof(Segment, identity),    offsetof(Segment, activity),    offsetof(Segment, progress),
    offsetof(Segment, queues),      offsetof(Segment, pool),        offsetof(Segment, phase_duration),
    offsetof(Segment, stalls),      offsetof(Segment, late_timers), offsetof(Segment, names),
    offsetof(Segment, long_spans),  offsetof(Segment, brief_spans), offsetof(Segment, agent_state),
    offsetof(Segment, heap),        offsetof(Segment, pool.labels), offsetof(Segment, pool.notes),
    offsetof(Segment, pool.threads)};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace loopscope;
  FuzzedDataProvider input(data, size);
  WatchedFleet watched({.service_name = "fuzzed"});
  const std::span bytes(reinterpret_cast<std::uint8_t*>(watched.segment.get()), sizeof(Segment));
  for (int round = 0; round < 4; ++round) {
    while (input.ConsumeIntegralInRange(0, 7) != 0) {
      const std::size_t at = input.PickValueInArray(kParts) + 8 * std::size_t{input.ConsumeIntegral<std::uint8_t>()};
      input.ConsumeData(&bytes[at], input.ConsumeIntegralInRange<std::size_t>(1, 64));
    }
    if (round == 0) watched.offer();
    watched.fleet.tick();
  }
  return 0;
}
