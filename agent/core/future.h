#pragma once

#include <future>
#include <memory>

namespace loopscope {

/// `post` takes a task to another thread. The future may be dropped before it is ready.
template <class Post, class Work>
auto future_of(Post post, Work work) {
  const auto task = std::make_shared<std::packaged_task<decltype(work())()>>(std::move(work));
  auto result = task->get_future();
  post([task] { (*task)(); });
  return result;
}

}  // namespace loopscope
