#pragma once

#include <cmath>
#include <random>

#include "agent/core/busy_sample.h"
#include "agent/profile/stack_table.h"

namespace loopscope {

/// Its stacks are as various as a real one's: a random walk down a graph of calls, with a random last line.
class MadeUpService {
 public:
  MadeUpService() {
    for (int i = 0; i < kFunctions; ++i) {
      functions_.push_back(table_.intern(Function{"function" + std::to_string(i * 7919),
                                                  "/app/src/module" + std::to_string(i / 10 * 7919) + ".js", i}));
    }
  }

  BusySample sample(Instant at) {
    const auto skewed = [this](unsigned count) { return static_cast<unsigned>(count * std::pow(chance_(random_), 4)); };
    const unsigned route = skewed(40);
    Stack stack;
    for (unsigned function = 0, depth = 0; depth < 16 || random_() % 6 != 0; ++depth) {
      const unsigned branch = depth == 15 ? route : depth > 15 ? skewed(3) : 0;
      stack.insert(stack.begin(), Frame{functions_[function], 10 + branch});
      function = (function * 31 + branch * 977 + 1) % kFunctions;
    }
    stack.front().line += skewed(12);
    return {{"shop", "1.0", "host", {0, 0}, {"GET", "/" + std::to_string(route)}, Phase::kPoll},
            at,
            {table_.intern_of_own_functions(stack), 1, kProfilePeriod}};
  }

 private:
  static constexpr int kFunctions = 3000;

  StackTable table_;
  std::vector<FunctionRef> functions_;
  std::minstd_rand random_{1};
  std::uniform_real_distribution<> chance_;
};

}  // namespace loopscope
