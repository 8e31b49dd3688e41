// What the probe does on the loop's thread, piece by piece.

#include <benchmark/benchmark.h>

#include <loopcore/runtime.h>
#include <memory>

#include "loopcore/probe/loop_clock.h"
#include "loopcore/probe/recorder.h"

namespace loopcore {
namespace {

using namespace std::chrono_literals;

/// The recorder alone, with made-up times and the probe's default settings.
struct Recording {
  Recording() {
    segment->control.stall_threshold = segment::kDefaultStallThreshold;
    segment->control.least_brief_span = Nanos::max();
  }
  Instant next() { return at += 200ns; }

  std::unique_ptr<segment::Segment> segment = std::make_unique<segment::Segment>();
  Instant at{1s};
  Recorder recorder{*segment, at};
};

void clock_reading(benchmark::State& state) {
  for ([[maybe_unused]] const auto turn : state) benchmark::DoNotOptimize(now());
}
BENCHMARK(clock_reading);

void loop_clock_reading(benchmark::State& state) {
  LoopClock clock;
  for ([[maybe_unused]] const auto turn : state) benchmark::DoNotOptimize(clock.now());
}
BENCHMARK(loop_clock_reading);

void one_callback(benchmark::State& state) {
  Recording recording;
  for ([[maybe_unused]] const auto turn : state) {
    recording.recorder.begin_callback(recording.next());
    recording.recorder.end_callback(recording.next());
  }
}
BENCHMARK(one_callback);

void one_timer(benchmark::State& state) {
  Recording recording;
  for ([[maybe_unused]] const auto turn : state) {
    const Instant at = recording.next();
    recording.recorder.begin_callback(at);
    recording.recorder.timer_fired(at, at - 500us, 1ms);
    recording.recorder.end_callback(recording.next());
  }
}
BENCHMARK(one_timer);

void one_iteration(benchmark::State& state) {
  Recording recording;
  for ([[maybe_unused]] const auto turn : state) {
    const Instant at = recording.next();
    recording.recorder.poll(at, false);
    recording.recorder.begin_wait(at, at);
    recording.recorder.end_wait(recording.next());
    recording.recorder.enter(Phase::kCheck, recording.next());
  }
}
BENCHMARK(one_iteration);

/// A whole turn of the runtime's loop, with the probe off and on.
void chained_immediate(benchmark::State& state) {
  Loop loop({.probe = state.range() != 0});
  struct Step {
    Loop& loop;
    benchmark::State& state;
    void operator()() const {
      if (state.KeepRunning()) loop.set_immediate(*this).detach();
    }
  };
  Step{loop, state}();
  loop.run();
}
BENCHMARK(chained_immediate)->ArgName("probe")->Arg(0)->Arg(1);

}  // namespace
}  // namespace loopcore
