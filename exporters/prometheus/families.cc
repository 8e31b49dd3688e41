#include "exporters/prometheus/families.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <numeric>
#include <utility>

namespace loopscope::prometheus {
namespace {

constexpr const char* kPrefix = "loopscope_";

void add_line(std::string& lines, const Metric& metric, std::string_view suffix, const Labels& labels, auto value) {
  lines.append(kPrefix).append(metric.name).append(suffix);
  if (!labels.text().empty()) lines.append("{").append(labels.text()).append("}");
  lines.append(" ").append(fmt::to_string(value)).append("\n");
}

}  // namespace

Labels Labels::with(std::string_view name, std::string_view value) const {
  const std::string escaped = absl::StrReplaceAll(std::string(value), {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}});
  Labels more;
  more.text_ = absl::StrCat(text_, text_.empty() ? "" : ",", std::string(name), "=\"", escaped, "\"");
  return more;
}

void Families::add(const Metric& metric, const Labels& labels, double value) {
  add_line(lines_of(metric), metric, "", labels, value);
}

void Families::add(const Metric& metric, const Labels& labels, const v1::Histogram& histogram) {
  if (histogram.bucket_counts().empty()) return;
  std::string& lines = lines_of(metric);
  add_line(lines, metric, "_count", labels,
           std::reduce(histogram.bucket_counts().begin(), histogram.bucket_counts().end()));
  add_line(lines, metric, "_sum", labels, histogram.sum_seconds());
  const std::string start = absl::StrCat(kPrefix, std::string(metric.name), "_bucket{", labels.text(),
                                         labels.text().empty() ? "le=\"" : ",le=\"");
  std::uint64_t count = 0;
  for (int i = 0; i < histogram.bucket_counts_size(); ++i) {
    const bool is_last = i == histogram.upper_bounds_seconds_size();
    const fmt::format_int digits(count += histogram.bucket_counts(i));
    lines.append(start).append(is_last ? std::string_view("+Inf") : text_of_bound(histogram.upper_bounds_seconds(i)));
    lines.append("\"} ").append(digits.data(), digits.size()).push_back('\n');
  }
}

void Families::add(const Metric& metric, const Labels& labels, const v1::QueueWait& wait) {
  add_line(lines_of(metric), metric, "_count", labels, wait.count());
  add_line(lines_of(metric), metric, "_sum", labels, wait.sum_seconds());
}

std::string& Families::lines_of(const Metric& metric) {
  std::string& lines = by_name_[metric.name];
  if (lines.empty())
    lines = fmt::format("# HELP {0}{1} {2}\n# TYPE {0}{1} {3}\n", kPrefix, metric.name, metric.help, metric.type);
  return lines;
}

/// Prometheus 2 tells buckets apart by this text, so it must stay as it is from one release to the next.
const std::string& Families::text_of_bound(double seconds) {
  std::string& text = bounds_[seconds];
  if (text.empty()) text = fmt::format("{:.16g}", seconds);
  return text;
}

std::vector<std::string> Families::parts() && {
  std::vector<std::string> parts;
  parts.reserve(by_name_.size());
  for (auto& [name, lines] : by_name_) parts.push_back(std::move(lines));
  return parts;
}

}  // namespace loopscope::prometheus
