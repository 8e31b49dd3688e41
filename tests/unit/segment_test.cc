#include <gtest/gtest.h>

#include <algorithm>
#include <memory>
#include <numeric>
#include <random>
#include <thread>
#include <vector>

#include "loopcore/probe/obstacles.h"
#include "loopcore/segment/layout.h"

namespace loopcore::segment {
namespace {

struct Triple {
  std::uint64_t number, twice, thrice;
};
Triple triple(std::uint64_t number) { return {number, number * 2, number * 3}; }

TEST(Ring, EveryRecordIsReadInOrderOrCountedAsMissed) {
  std::mt19937 random(1);
  Ring<Triple, 8> ring{};
  std::uint64_t cursor = 0;
  for (int round = 0; round < 2000; ++round) {
    const std::uint64_t burst = random() % 20;
    for (std::uint64_t i = 0; i < burst; ++i) ring.push(triple(ring.count()));
    const std::uint64_t readable = std::min<std::uint64_t>(burst, 7);
    std::uint64_t expected = ring.count() - readable;
    const std::uint64_t missed = ring.drain(cursor, [&](const Triple& read) { EXPECT_EQ(read.number, expected++); });
    ASSERT_EQ(missed, burst - readable);
    ASSERT_EQ(expected, ring.count());
  }
}

TEST(Ring, AReaderNeverSeesATornRecord) {
  constexpr std::uint64_t kRecords = 500'000;
  Ring<Triple, 4> ring{};
  const std::jthread writer([&] {
    for (std::uint64_t number = 0; number < kRecords; ++number) ring.push(triple(number));
  });
  std::uint64_t accounted_for = 0;
  for (std::uint64_t cursor = 0; cursor < kRecords;) {
    const std::uint64_t missed = ring.drain(cursor, [&](const Triple& read) {
      ASSERT_TRUE(read.number == cursor && read.twice == cursor * 2 && read.thrice == cursor * 3);
      ++accounted_for;
    });
    accounted_for += missed;
  }
  EXPECT_EQ(accounted_for, kRecords);
}

TEST(Ring, AnAbsurdCountCostsOneLap) {
  Ring<Triple, 8> ring{};
  ring.written = UINT64_MAX;
  std::uint64_t cursor = 0;
  int visits = 0;
  ring.drain(cursor, [&](const Triple&) { ++visits; });
  EXPECT_EQ(visits, 7);
}

TEST(Histogram, BoundsAreInclusive) {
  for (std::size_t bucket = 0; bucket < kBucketBounds.size(); ++bucket) {
    EXPECT_EQ(bucket_of(kBucketBounds[bucket]), bucket);
    EXPECT_EQ(bucket_of(kBucketBounds[bucket] + 1ns), bucket + 1);
  }
}

TEST(Histogram, EachBoundCountsTheValuesUpToIt) {
  std::mt19937_64 random(1);
  std::vector<Nanos> values;
  Histogram histogram{};
  for (int i = 0; i < 5000; ++i) {
    const std::uint64_t scale = std::uint64_t{1} << (random() % 40);
    histogram.observe(values.emplace_back(random() % scale));
  }
  std::uint64_t so_far = 0;
  for (std::size_t bucket = 0; bucket < kBucketBounds.size(); ++bucket) {
    so_far += histogram.buckets[bucket];
    EXPECT_EQ(so_far, std::ranges::count_if(values, [&](Nanos value) { return value <= kBucketBounds[bucket]; }));
  }
  EXPECT_EQ(so_far + histogram.buckets.back(), values.size());
  EXPECT_EQ(histogram.sum_nanos, std::accumulate(values.begin(), values.end(), 0ns).count());
}

TEST(Obstacles, AgreesWithASearchOfEverything) {
  std::mt19937 random(2);
  Obstacles obstacles;
  std::vector<std::pair<Instant, Nanos>> all;
  Instant end{};
  for (int i = 0; i < 1000; ++i) {
    const Nanos duration{1 + random() % 1000};
    end += duration + Nanos{random() % 50};
    obstacles.add({.end = end, .duration = duration});
    all.emplace_back(end, duration);

    const Instant from = end - Nanos{random() % 20'000};
    Nanos largest{};
    for (const auto& [its_end, its_duration] : all) largest = std::max(largest, std::min(its_end - from, its_duration));
    ASSERT_EQ(obstacles.largest_since(from).overlap, largest);
  }
}

}  // namespace
}  // namespace loopcore::segment
