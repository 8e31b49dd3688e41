#include <gtest/gtest.h>

#include "agent/api/profile_message.h"
#include "agent/cli/moments.h"
#include "agent/profile/route_totals.h"
#include "agent/profile/sample_weigher.h"
#include "tests/unit/made_up_service.h"

namespace loopscope {
namespace {

using std::chrono::floor;
using std::chrono::minutes;

class WeigherTest : public testing::Test {
 protected:
  /// The loop is busy from kStart on, in one iteration.
  void add(const char* route, Nanos age, std::optional<Nanos> dense_weight, bool is_asleep = false) {
    weigher_.observe({.at = kStart + age,
                      .since = kStart,
                      .busy = age,
                      .in_progress = Iteration{kStart, age},
                      .phase = Phase::kPoll});
    weigher_.add({.time = {0, kStart, kStart + age},
                  .weight = dense_weight.value_or(0ns),
                  .request = Request{"GET", "/", "", route},
                  .busy = age,
                  .phase = Phase::kPoll,
                  .is_asleep = is_asleep,
                  .is_periodic = !dense_weight},
                 kStart + age);
  }
  std::map<std::string, Nanos> totals() {
    std::map<std::string, Nanos> all;
    for (const BusySample& sample : weigher_.take(kStart, true)) all[sample.labels.route.pattern] += sample.seen.weight;
    return all;
  }

  static constexpr Instant kStart{1h};
  SampleWeigher weigher_ = [] {
    SampleWeigher weigher({}, 100ms);
    weigher.observe({.at = kStart});
    return weigher;
  }();
};

TEST_F(WeigherTest, EachMomentCountsOnce) {
  add("first", 12ms, 12ms);
  add("dense", 16ms, 4ms);
  add("dense", 20ms, 4ms);
  add("within", 18ms, std::nullopt);
  add("periodic", 60ms, std::nullopt);
  EXPECT_EQ(totals(), (std::map<std::string, Nanos>{{"dense", 8ms}, {"periodic", 52ms}}));
}

TEST_F(WeigherTest, ARunningSampleDoesNotTakeASleepOrALongStop) {
  add("asleep", 30ms, std::nullopt, true);
  add("running", kProfilePeriod + 40ms, std::nullopt);
  add("stopped", kProfilePeriod + 40ms + 1min, std::nullopt);
  EXPECT_EQ(totals(), (std::map<std::string, Nanos>{{"asleep", kProfilePeriod},
                                                    {"running", 40ms},
                                                    {"stopped", 4 * kProfilePeriod},
                                                    {"", 1min - 4 * kProfilePeriod}}));
}

TEST(RouteTotals, PastFiftyTheRestAreOther) {
  RouteTotals totals;
  for (int i = 0; i < 80; ++i)
    totals.add({{.service_name = "shop", .route = {"GET", "/" + std::to_string(i % 60)}}, {}, {nullptr, 1, 1s}});
  const auto& routes = totals.services().at("shop").routes;
  EXPECT_EQ(routes.size(), 51U);
  EXPECT_EQ(routes.at({"GET", "/3"}).busy, 2s);
  EXPECT_EQ(routes.at({"other", "other"}).busy, 10s);
}

class ProfileTest : public testing::Test, protected MadeUpService {
 protected:
  /// Each minute is written twice, as an open one is.
  void fill(int count, int each_minute, const Retention& retention = {}) {
    for (int minute = 0; minute < count; ++minute) {
      for (int half = 0; half < 2; ++half) {
        std::vector<BusySample> samples;
        std::generate_n(std::back_inserter(samples), each_minute / 2, [&] { return sample(start_ + minute * 1min); });
        for (const BusySample& it : samples) added_[minute].add(it.labels, it.seen);
        database_.add(samples, retention);
      }
    }
  }
  BusySummary read(int from, int until) { return database_.read({first_ + minutes{from}, first_ + minutes{until}}); }

  ~ProfileTest() override { std::filesystem::remove_all(folder_); }

  std::filesystem::path folder_ = testing::TempDir() + "loopscope-profile-" + std::to_string(getpid());
  ProfileDatabase database_ = ProfileDatabase::open_for_writing(folder_);
  std::chrono::sys_time<minutes> first_ = floor<minutes>(wall_time(loopcore::now()) - 25h);
  Instant start_ = loopcore::now() + (first_ + 30s - wall_time(loopcore::now()));
  std::map<int, BusySummary> added_;
};

TEST_F(ProfileTest, EachMinuteComesBackAsItWasAlsoFromALaterVolume) {
  fill(70, 10);
  const auto functions_of = [](const BusySummary& summary) {
    std::map<std::string, std::int64_t> periods;
    for (const auto& [function, time] : summary.functions)
      periods[function->name + function->file] = (time.with_callees + kProfilePeriod / 2) / kProfilePeriod;
    return periods;
  };
  for (const int minute : {0, 17, 59, 60, 69}) {
    const BusySummary found = read(minute, minute + 1);
    EXPECT_EQ(found.samples, 10U);
    EXPECT_EQ(functions_of(found), functions_of(added_[minute])) << minute;
  }
  EXPECT_EQ(read(-5, 100).samples, 700U);
}

TEST_F(ProfileTest, TheOldestGoesWhenItIsTooLargeOrTooOld) {
  fill(60, 100, {.profile_bytes = 128 << 10});
  EXPECT_EQ(read(0, 1).samples, 0U);
  EXPECT_EQ(read(55, 60).samples, 500U);
  database_.add({}, {.age = 1h});
  EXPECT_FALSE(database_.extent());
}

TEST_F(ProfileTest, AComparisonScalesTheEarlierSpan) {
  fill(3, 100);
  v1::GetProfileRequest request;
  const auto set = [this](google::protobuf::Timestamp* time, int minute) {
    time->set_seconds((first_ + minutes{minute}).time_since_epoch() / 1s);
  };
  set(request.mutable_against_since(), 0);
  set(request.mutable_against_until(), 2);
  set(request.mutable_since(), 2);
  set(request.mutable_until(), 3);
  const v1::BusyProfile profile = read_profile(database_, request);
  const Route route{"GET", profile.routes(0).route()};
  EXPECT_NEAR(profile.routes(0).earlier_seconds(),
              seconds(added_[0].routes[route].whole + added_[1].routes[route].whole) / 2, 0.01);
  EXPECT_NEAR(profile.functions(0).earlier_seconds(), seconds(100 * kProfilePeriod), 0.05);
}

// Each hour has its own tables, so a day is 24 of these. The long tests run it.
TEST_F(ProfileTest, DISABLED_ADayOfASaturatedLoopIsUnder20MB) {
  fill(60, 19 * 60);
  database_ = ProfileDatabase::in_memory();
  const auto bytes = 24 * std::filesystem::file_size(folder_ / "profiles.db");
  std::printf("A day takes %.1f MB.\n", static_cast<double>(bytes) / 1e6);
  EXPECT_LT(bytes, 20'000'000U);
}

TEST(Moments, TimesAsPeopleTypeThem) {
  absl::TimeZone berlin;
  ASSERT_TRUE(absl::LoadTimeZone("Europe/Berlin", &berlin));
  const auto at = [](const char* text) {
    absl::Time time;
    EXPECT_TRUE(absl::ParseTime("%Y-%m-%d %H:%M%Ez", text, &time, nullptr)) << text;
    return std::optional<WallTime>(absl::ToChronoTime(time));
  };
  const Moments moments(*at("2027-11-01 09:30+01"), berlin);
  for (const auto& [text, meant] : std::initializer_list<std::pair<const char*, const char*>>{
           {"15m", "2027-11-01 09:15+01"},
           {" 15 min ago\r", "2027-11-01 09:15+01"},
           {"2 hours ago", "2027-11-01 07:30+01"},
           {"1w", "2027-10-25 10:30+02"},
           {"3pm yesterday", "2027-10-31 15:00+01"},
           {"now-1h30m", "2027-11-01 08:00+01"},
           {"03:05", "2027-11-01 03:05+01"},
           {"3am", "2027-11-01 03:00+01"},
           {"11:05 PM", "2027-10-31 23:05+01"},
           {"Yesterday 2:30", "2027-10-31 02:30+02"},
           {"2027-10-30", "2027-10-30 00:00+02"},
           {"2027-03-28 02:30", "2027-03-28 03:00+02"},
           {"2027-10-30T03:05:00.123Z", "2027-10-30 03:05+00"},
           {"2027-10-30 03:05 +05:30", "2027-10-30 03:05+05:30"}}) {
    EXPECT_EQ(moments.span(text, "").since, at(meant)) << text;
  }
  EXPECT_EQ(moments.span("23:50", "00:10").until, at("2027-11-01 00:10+01"));
  EXPECT_EQ(moments.span("yesterday 2:00", "2:30").until, at("2027-10-31 02:30+01"));
  EXPECT_EQ(moments.span("", "2027-10-30").until, at("2027-10-31 00:00+02"));
  const WallTime since = *at("2027-11-01 03:05+01");
  EXPECT_EQ(moments.earlier_span("1h", since).since, at("2027-11-01 02:05+01"));
  EXPECT_EQ(moments.earlier_span("03:05", since).since, at("2027-10-31 03:05+01"));
  EXPECT_EQ(moments.earlier_span("01:00..01:10", since).until, at("2027-11-01 01:10+01"));
  for (const char* text : {"15", "25:00", "3/14", "2027-02-30", "2028-01-01", "last night", " "})
    EXPECT_THROW(std::ignore = moments.span(text, ""), std::invalid_argument) << text;
  EXPECT_THROW(std::ignore = moments.span("10m", "20m"), std::invalid_argument);
}

}  // namespace
}  // namespace loopscope
