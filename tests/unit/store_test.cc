#include <gtest/gtest.h>

#include <cmath>

#include "agent/store/incident_store.h"

namespace loopscope {
namespace {

using namespace std::chrono_literals;

class StoreTest : public testing::Test {
 protected:
  void put(const std::string& culprit, double seconds = 1, const Retention& retention = {}) {
    v1::Incident incident;
    incident.set_id(culprit + "-" + std::to_string(++count_) + ".");
    incident.set_state("ended");
    incident.set_cause("cpu");
    incident.set_duration_seconds(seconds);
    incident.mutable_start_time()->set_seconds(hour_ + count_);
    incident.mutable_culprit()->set_function(culprit);
    incident.set_group(culprit);
    incident.set_summary(std::string(4000, 'x'));
    database_.put({&incident, 1}, "agent");
    database_.prune(retention);
  }

  v1::ListIncidentsResponse list(bool one_per_group) {
    v1::ListIncidentsRequest request;
    request.set_limit(1000);
    request.set_one_per_group(one_per_group);
    return database_.list(request);
  }

  IncidentDatabase database_ = IncidentDatabase::in_memory();
  std::int64_t hour_ = (std::time(nullptr) / 3600 - 3) * 3600;
  int count_ = 0;
};

TEST_F(StoreTest, AFloodIsCountedAndKeepsItsNewestAndLongest) {
  put("rare");
  put("flood", 60);
  for (int i = 0; i < 300; ++i) put("flood");
  const auto groups = list(true);
  ASSERT_EQ(groups.incidents_size(), 2);
  EXPECT_EQ(groups.incidents(0).id(), "flood-302.");
  EXPECT_EQ(groups.incidents(0).repeats(), 301U);
  EXPECT_EQ(groups.incidents(1).id(), "rare-1.");
  EXPECT_LE(list(false).incidents_size(), 21);
  EXPECT_EQ(database_.get("flood-2.").duration_seconds(), 60);
}

TEST_F(StoreTest, EachBlockerCountsOnceInItsOwnGroupAndKeepsItsIncident) {
  v1::Incident shared;
  shared.set_id("shared");
  shared.set_group("flood");
  for (const auto& [group, share] : {std::pair("flood", 0.75), std::pair("lesser", 0.25)}) {
    shared.add_blame()->set_group(group);
    shared.mutable_blame()->rbegin()->set_share(share);
  }
  for (const char* state : {"open", "interrupted", "open", "ended"}) {
    shared.set_state(state);
    shared.set_duration_seconds(shared.duration_seconds() + 0.25);
    database_.put({&shared, 1}, "agent");
  }
  for (int i = 0; i < 30; ++i) put("flood", 2);
  std::vector<std::tuple<std::string, std::uint64_t, double, double>> rows;
  const auto groups = list(true);
  for (const v1::Incident& it : groups.incidents())
    rows.emplace_back(it.group(), it.repeats(), it.group_total_seconds(), it.group_longest_seconds());
  EXPECT_EQ(rows, (decltype(rows){{"flood", 31, 60.75, 2}, {"lesser", 1, 0.25, 0.25}}));
}

TEST_F(StoreTest, EachHourKeepsItsCountWhenItsIncidentsHaveGone) {
  for (int i = 0; i < 3; ++i) put("flood", 1);
  count_ = 3600;
  for (int i = 0; i < 30; ++i) put("flood", 2);
  put("other");
  const auto between = [this](int since, int until) {
    v1::ListIncidentsRequest request;
    request.set_one_per_group(true);
    request.mutable_since()->set_seconds(hour_ + since);
    request.mutable_until()->set_seconds(hour_ + until);
    std::string rows;
    const auto found = database_.list(request);
    for (const v1::Incident& it : found.incidents())
      rows += it.group() + " " + std::to_string(it.repeats()) + " " +
              std::to_string(std::lround(it.group_total_seconds())) + ";";
    return rows;
  };
  EXPECT_EQ(between(0, 3600), "flood 3 3;");
  EXPECT_EQ(between(3600, 3631), "flood 30 60;");
  EXPECT_EQ(between(0, 7200), "other 1 1;flood 33 63;");
  EXPECT_EQ(between(7200, 9000), "");
  EXPECT_EQ(database_.get("flood-3630.").group_hours_size(), 2);
}

TEST_F(StoreTest, TheSizeLimitTakesFromTheLargestGroups) {
  const Retention small{.bytes = 160 << 10};
  put("rare", 1, small);
  for (int i = 0; i < 200; ++i) put("flood" + std::to_string(i % 10), 1, small);
  EXPECT_LT(list(false).incidents_size(), 40);
  EXPECT_EQ(list(true).incidents_size(), 11);
}

TEST_F(StoreTest, OldIncidentsExpire) {
  put("old");
  database_.prune({.age = 1h});
  EXPECT_EQ(list(false).incidents_size(), 1);
  database_.prune({.age = -1h});
  EXPECT_EQ(list(false).incidents_size(), 0);
}

TEST_F(StoreTest, AnIdMayBeShortenedWhileItIsUnambiguous) {
  put("ab");
  put("ac");
  EXPECT_EQ(database_.get("AB").id(), "ab-1.");
  EXPECT_THROW(database_.get("a"), std::invalid_argument);
  EXPECT_THROW(database_.get("%"), std::out_of_range);
}

TEST(IncidentStore, AWriteThatAlwaysFailsHoldsUpNoOtherAndIsCounted) {
  std::string folder = testing::TempDir() + "loopscope-store-XXXXXX";
  ASSERT_NE(mkdtemp(folder.data()), nullptr);
  {
    IncidentStore store(folder, "agent", {}, [](const std::string&) {});
    SQLite::Database(folder + "/incidents.db", SQLite::OPEN_READWRITE)
        .exec(
            "CREATE TRIGGER refuse BEFORE INSERT ON incidents WHEN new.id = 'bad' BEGIN SELECT raise(ABORT, 'no'); "
            "END");
    v1::Incident incident;
    incident.set_state("ended");
    incident.set_id("bad");
    store.add(incident);
    v1::AgentHealth health;
    for (int good = 1; health.dropped_incidents() == 0; ++good) {
      ASSERT_LE(good, IncidentStore::kMostFailures + 1);
      incident.set_id("good" + std::to_string(good));
      store.add(incident);
      const auto count = [](IncidentDatabase& database) { return database.list({}).incidents_size(); };
      for (std::uint64_t writes = 0; store.read(count) < good;) ASSERT_TRUE(store.wait_for_writes(writes, 20s));
      store.describe(health);
    }
    EXPECT_EQ(health.dropped_incidents(), 1U);
  }
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace loopscope
