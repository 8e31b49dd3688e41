// The input is what a peer sends on the probe socket: a Hello, then messages about a loop that is stalled.

#include <fcntl.h>
#include <fuzzer/FuzzedDataProvider.h>

#include "tests/fuzz/watched_fleet.h"

namespace {

template <class Struct>
std::string bytes_of(const Struct& value, std::size_t size = sizeof(Struct)) {
  return {reinterpret_cast<const char*>(&value), size};
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  using namespace loopscope;
  FuzzedDataProvider input(data, size);
  // Mostly with the right start and size, or little would get past the Hello.
  const bool is_plausible = input.ConsumeIntegralInRange(0, 15) != 1;
  std::string hello = (is_plausible ? bytes_of(segment::Hello{}, offsetof(segment::Hello, pid)) : "") +
                      input.ConsumeRandomLengthString();
  if (is_plausible) hello.resize(sizeof(segment::Hello));
  WatchedFleet watched(parse_hello(hello, 0));

  const Instant since{std::chrono::seconds{1}};
  watched.segment->activity.push({segment::State::kBusy, since});
  watched.offer();
  watched.fleet.tick();
  while (input.remaining_bytes() > 0) {
    const auto kind = static_cast<segment::MessageKind>(input.ConsumeIntegralInRange(2, 8));
    const bool is_file = kind == segment::MessageKind::kModule || kind == segment::MessageKind::kSourceMap;
    ProbeMessage message{is_file ? bytes_of(kind) : bytes_of(segment::SampleHeader{kind, 0, since, since})};
    message.bytes += input.ConsumeRandomLengthString();
    message.bytes.resize(message.bytes.size() + 64 * std::size_t{input.ConsumeIntegral<std::uint8_t>()});
    if (input.ConsumeBool()) message.file = passed_file(open("/bin/true", O_RDONLY | O_CLOEXEC));
    if (kind == segment::MessageKind::kTasks) {
      watched.fleet.file_received(
          WatchedFleet::kId, input.PickValueInArray({ProcessFiles::Kind::kTasks, ProcessFiles::Kind::kMemoryEvents}),
          message.file);
    } else {
      watched.fleet.evidence_received(WatchedFleet::kId, parse_evidence(message, watched.process.clock_ahead));
    }
  }
  return 0;
} catch (const loopscope::Refusal&) {
  return 0;
}
