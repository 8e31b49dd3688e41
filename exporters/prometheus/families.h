#pragma once

// Prometheus's text format. prometheus-cpp writes it through iostreams, which took most of a large scrape.

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "loopscope/v1/loop.pb.h"

namespace loopscope::prometheus {

struct Metric {
  std::string_view name;  ///< Without the prefix that all have.
  std::string_view type;
  std::string_view help;
};

/// As they are written, so that a loop's are escaped once for all its series.
class Labels {
 public:
  [[nodiscard]] Labels with(std::string_view name, std::string_view value) const;
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
};

/// Takes series in any order, and gives those of each metric together.
class Families {
 public:
  void add(const Metric& metric, const Labels& labels, double value);
  void add(const Metric& metric, const Labels& labels, const v1::Histogram& histogram);
  void add(const Metric& metric, const Labels& labels, const v1::QueueWait& wait);

  /// A series for each entry of a map, with its key as that label.
  void add_each(const Metric& metric, const Labels& labels, std::string_view label, const auto& values) {
    for (const auto& [key, value] : std::map(values.begin(), values.end()))
      add(metric, labels.with(label, key), static_cast<double>(value));
  }

  /// The text, a metric at a time. It may be too large to be worth joining.
  std::vector<std::string> parts() &&;

 private:
  std::string& lines_of(const Metric& metric);
  const std::string& text_of_bound(double seconds);

  std::map<std::string_view, std::string> by_name_;
  std::map<double, std::string> bounds_;
};

}  // namespace loopscope::prometheus
