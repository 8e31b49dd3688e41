#include "agent/profile/own_work.h"

#include <utility>

#include "agent/profile/blame.h"

namespace loopscope {
namespace {

/// What a sample stands for when the one before it was of something else.
constexpr Nanos kLeastInterval = 4ms;
constexpr Nanos kMostUnexplained = 10ms;
constexpr std::size_t kMostBlocks = 64;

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
  if (std::exchange(unexplained_, {}) > kMostUnexplained) last_.reset();
  const Stack& stack = *sample.stack;
  const auto own = has_own_code(stack) ? std::ranges::find_if(stack, is_programs) : stack.end();
  const bool is_runners = std::any_of(stack.begin(), own, is_runner);
  is_under_runner_ |= is_runners || std::any_of(own, stack.end(), is_runner);
  // A runner goes from one test to the next without a poll, and a program from one module to the next.
  if (std::any_of(stack.begin(), own, is_loader) || (is_runners && (own == stack.end() || own->is_async)))
    return end_stretch();
  if (is_runners || own == stack.end()) return last_.reset();
  const FunctionRef& outermost = std::find_if(stack.rbegin(), stack.rend(), is_programs)->function;
  if (std::exchange(outermost_, outermost) != outermost && is_under_runner_) end_stretch();

  all_.add(sample);
  Sample counted = sample;
  counted.weight = std::min(sample.weight, kLeastInterval);
  if (last_ && sample.is_blocked && last_->is_blocked) {
    counted.weight = bounded(sample.time.at - last_->time.at);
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
