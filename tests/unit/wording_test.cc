#include <gtest/gtest.h>

#include "agent/cli/settings.h"
#include "wording/phrases.h"

namespace loopscope {
namespace {

using namespace std::chrono_literals;

TEST(Settings, DurationsAsPeopleWriteThem) {
  for (const char* text : {"1500ms", "1.5s", " 1.5 s\r\n", "1500MS", "1s500ms", "1500000µs", "0.025min"}) {
    EXPECT_EQ(parse_duration(text), 1500ms) << text;
  }
  for (const char* text : {"", "100", "1.5", "1,5s", "-1s", "1 5s", "inf", "ms", "1e99h", "5 minutes ago"}) {
    EXPECT_THROW(parse_duration(text), std::invalid_argument) << text;
  }
}

TEST(Settings, Addresses) {
  EXPECT_EQ(parse_address(" [::1]:80 ").text(), "[::1]:80");
  EXPECT_TRUE(is_loopback(parse_address("127.0.0.2:80")));
  EXPECT_FALSE(is_loopback(parse_address(":80")));
  EXPECT_FALSE(is_loopback(parse_address("127.example:80")));
  for (const char* text : {"80", "::1:80", "http://localhost:80", "localhost", "localhost:65536", "localhost:x"}) {
    EXPECT_THROW(parse_address(text), std::invalid_argument) << text;
  }
}

TEST(Phrases, DurationsRoundIntoTheRightUnit) {
  EXPECT_EQ(wording::duration(0.00099999), "1 ms");
  EXPECT_EQ(wording::duration(0.0052), "5.2 ms");
  EXPECT_EQ(wording::duration(0.1054), "105 ms");
  EXPECT_EQ(wording::duration(0.99999), "1 s");
  EXPECT_EQ(wording::duration(10), "10 s");
  EXPECT_EQ(wording::duration(179.7), "3 min 0 s");
}

TEST(Phrases, AnObstacleThatExplainsLittleIsOnlyPartlyBlamed) {
  v1::Timer timer;
  timer.set_lateness_seconds(0.03);
  v1::Work& work = *timer.mutable_delayed_by();
  work.set_kind("phase");
  work.set_phase("check");
  work.set_duration_seconds(0.012);
  work.set_overlap_seconds(0.012);
  work.set_callbacks(1200);
  EXPECT_EQ(wording::timer_sentence(timer),
            "a timer fired 30 ms late, partly because the check phase was busy for 12 ms with 1,200 callbacks");
}

TEST(Phrases, TerminalControlsAreEscapedAndLettersAreNot) {
  EXPECT_EQ(wording::printable("größe 名"), "größe 名");
  EXPECT_EQ(wording::printable("\x1b[2J\r\xc2\x9b"), R"(\x1b[2J\r\x9b)");
}

TEST(Place, SaysWhenItsLineIsOnlyTheDefinitions) {
  EXPECT_EQ(wording::place({.function = "f", .file = "a.js", .line = 3, .line_is_definition = true}),
            "f (defined at a.js:3)");
}

}  // namespace
}  // namespace loopscope
