#include "exporters/prometheus/shared_scrape.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/gzip_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <thread>

namespace loopscope::prometheus {
namespace {

// Scrapers that never pause must not keep the thread that reads the loops busy with snapshots.
constexpr int kCrowd = 4;
constexpr int kRestsPerScrape = 8;
constexpr std::chrono::seconds kLongestRest{1};

Body gzipped(const Body& text) {
  namespace io = google::protobuf::io;
  Body packed(1);
  io::StringOutputStream output(&packed.front());
  io::GzipOutputStream::Options quickest;
  quickest.compression_level = 1;
  io::GzipOutputStream gzip(&output, quickest);
  for (const std::string& part : text) io::CodedOutputStream(&gzip).WriteString(part);
  gzip.Close();
  return packed;
}

}  // namespace

std::shared_ptr<const Body> SharedScrape::take(bool as_gzip) {
  std::unique_lock joining(next_mutex_);
  const std::shared_ptr<Round> round = next_;
  ++round->scrapers;
  joining.unlock();

  const std::lock_guard lock(round->mutex);
  if (!round->plain) {
    const std::lock_guard rendering(rendering_);
    std::this_thread::sleep_until(not_before_);
    const auto start = std::chrono::steady_clock::now();
    joining.lock();
    if (next_ == round) next_ = std::make_shared<Round>();
    const bool is_crowded = round->scrapers >= kCrowd;
    joining.unlock();
    round->plain = std::make_shared<const Body>(exposition(collect_()));
    const auto end = std::chrono::steady_clock::now();
    if (is_crowded)
      not_before_ = end + std::min<std::chrono::nanoseconds>((end - start) * kRestsPerScrape, kLongestRest);
  }
  if (as_gzip && !round->gzip) round->gzip = std::make_shared<const Body>(gzipped(*round->plain));
  return as_gzip ? round->gzip : round->plain;
}

}  // namespace loopscope::prometheus
