#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <mutex>

#include "exporters/prometheus/exposition.h"

namespace loopscope::prometheus {

/// Renders one scrape at a time, and gives it to all who were waiting when it began. So each gets figures from after it
/// asked, and many scrapers cost little more than one. After a crowd, it rests.
class SharedScrape {
 public:
  explicit SharedScrape(std::function<v1::ListLoopsResponse()> collect) : collect_(std::move(collect)) {}

  std::shared_ptr<const Body> take(bool as_gzip);

 private:
  struct Round {
    int scrapers = 0;  ///< Under next_mutex_.
    std::mutex mutex;
    std::shared_ptr<const Body> plain;
    std::shared_ptr<const Body> gzip;
  };

  std::function<v1::ListLoopsResponse()> collect_;
  std::mutex rendering_;
  std::chrono::steady_clock::time_point not_before_;
  std::mutex next_mutex_;
  std::shared_ptr<Round> next_ = std::make_shared<Round>();
};

}  // namespace loopscope::prometheus
