#include "agent/profile/own_work.h"

#include <utility>

#include "agent/profile/blame.h"

namespace loopscope {
namespace {

/// What a sample stands for when the one before it was of something else.
constexpr Nanos kLeastInterval = 4ms;
constexpr Nanos kMostUnexplained = 10ms;
constexpr std::size_t kMostBlocks = 4096;

bool is_in(const Frame& frame, std::initializer_list<std::string_view> places) {
  return std::ranges::any_of(places, [&](auto place) { return frame.function->file.find(place) != std::string::npos; });
}

/// Node's own, Yarn's, and those with which Jest and Vitest replace them.
bool is_loader(const Frame& frame) {
  return is_in(frame, {"node:internal/modules/", "node:internal/bootstrap/", "/.pnp.", "node_modules/jest-runtime/",
                       "node_modules/vite-node/", "node_modules/vite/"});
}

bool is_runner(const Frame& frame) {
  return is_in(frame, {"node:internal/test_runner/", "node:assert", "node:internal/assert/", "node_modules/jest-",
                       "node_modules/@jest/", "node_modules/expect/", "node_modules/vitest/", "node_modules/@vitest/",
                       "node_modules/chai/", "node_modules/mocha/", "node_modules/ava/", "node_modules/@tapjs/"});
}

bool is_programs(const Frame& frame) { return frame.function->origin == Origin::kOwn && !is_loader(frame); }

}  // namespace

void OwnWork::add(const Sample& sample) {
  if (!sample.stack) {
    unexplained_ += sample.weight;
    return;
  }
  const Nanos unexplained = std::exchange(unexplained_, {});
  if (unexplained > kMostUnexplained) last_.reset();
  const Stack& stack = *sample.stack;
  const auto own = has_own_code(stack) ? std::ranges::find_if(stack, is_programs) : stack.end();
  const bool is_excused =
      std::any_of(stack.begin(), own, [](const Frame& it) { return is_runner(it) || is_loader(it); });
  is_under_runner_ |= std::ranges::any_of(stack, is_runner);
  if (is_excused && (own == stack.end() || own->is_async)) return end_stretch();
  if (is_excused || own == stack.end()) return last_.reset();

  // A runner goes from one test to the next without a poll, and a program from one module to the next. The tests of a
  // table are all one function, but the runner calls each in a microtask of its own.
  const auto loader = std::find_if(own, stack.end(), is_loader);
  const auto outermost = std::find_if(std::reverse_iterator(loader), stack.rend(), is_programs);
  const bool is_other_function = std::exchange(outermost_, outermost->function) != outermost->function;
  const bool is_other_microtask = std::exchange(microtasks_, sample.microtasks) != sample.microtasks;
  const auto calls_tests = [](const Frame& it) { return is_runner(it) && !it.is_async; };
  if ((is_other_function && (is_under_runner_ || loader != stack.end())) ||
      (is_other_microtask && std::any_of(own, stack.end(), calls_tests)))
    end_stretch();

  all_.add(sample);
  Sample counted = sample;
  counted.weight = std::min(sample.weight, kLeastInterval);
  if (last_ && sample.is_blocked && last_->is_blocked) {
    counted.weight = sample.weight + unexplained;
  } else if (last_) {
    const bool knows_cpu = sample.on_cpu > 0ns && last_->on_cpu > 0ns;
    counted.weight =
        knows_cpu ? bounded(sample.on_cpu - last_->on_cpu) + (sample.is_blocked ? counted.weight : 0ns) : sample.weight;
  }
  stretch_.add(counted);
  last_ = sample;
}

bool OwnWork::is_block() const { return stretch_.whole() >= threshold_ && blocks_.size() < kMostBlocks; }

void OwnWork::end_stretch() {
  if (is_block()) blocks_.push_back(stretch_.standing_for_all());
  stretch_ = StackTally();
  last_.reset();
}

std::vector<OwnBlock> OwnWork::blocks() const {
  std::vector<OwnBlock> blocks = blocks_;
  if (is_block()) blocks.push_back(stretch_.standing_for_all());
  return blocks;
}

}  // namespace loopscope
