#include <gtest/gtest.h>
#include <sys/mman.h>

#include "agent/symbols/file_cache.h"

namespace loopscope {
namespace {

TEST(SourceMap, ALongRootIsKeptOnce) {
  std::string sources;
  for (int i = 0; i < 100'000; ++i) sources += R"("a",)";
  const auto map = SourceMap::parse(R"({"sourceRoot":")" + std::string(1'000'000, 'r') + R"(","sources":[)" + sources +
                                    R"("a"],"mappings":"AAAA"})");
  ASSERT_TRUE(map);
  EXPECT_LT(map->bytes(), 1'000'000U);
}

TEST(SourceMap, FindsEveryPositionBetweenItsBookmarksAndOutOfOrder) {
  // Each segment is two columns and one line of the source further on. The second map also has one that goes back.
  std::string mappings = "AAAA";
  for (int i = 0; i < 2000; ++i) mappings += ",EACA";
  for (const char* more : {"", ";UAAA,RACA"}) {
    const auto map = SourceMap::parse(R"({"sources":["a"],"mappings":")" + mappings + more + R"("})");
    for (std::uint32_t column = 1; column < 4002; column += 37)
      ASSERT_EQ(map->find(1, column, "/")->line, (column + 1) / 2);
    if (*more == '\0') continue;
    EXPECT_EQ(map->find(2, 5, "/")->line, 2002U);
    EXPECT_EQ(map->find(2, 11, "/")->line, 2001U);
  }
}

TEST(SourceMap, AnIndexMapsSectionsBeginAtTheirOffsets) {
  const auto map = SourceMap::parse(R"({"version":3,"sources":[],"sections":[
    {"offset":{"line":1,"column":10},"map":{"sources":["a.ts"],"mappings":"AAAA,KAEA;AACA"}},
    {"map":{"mappings":"AAIA,ECAA","sources":["b.ts","vendor.ts"],"ignoreList":[1]},"offset":{"column":0,"line":5}}]})");
  ASSERT_TRUE(map);
  const auto at = [&](std::uint32_t line, std::uint32_t column) {
    const auto found = map->find(line, column, "/");
    return found ? found->file + ":" + std::to_string(found->line) + (found->is_ignored ? " ignored" : "") : "";
  };
  EXPECT_EQ(at(2, 10), "");
  EXPECT_EQ(at(2, 15), "/a.ts:1");
  EXPECT_EQ(at(2, 16), "/a.ts:3");
  EXPECT_EQ(at(3, 1), "/a.ts:4");
  EXPECT_EQ(at(6, 1), "/b.ts:5");
  EXPECT_EQ(at(6, 3), "/vendor.ts:5 ignored");
}

TEST(SourceMap, ANegativeLineIsNoPosition) {
  EXPECT_FALSE(SourceMap::parse(R"({"sources":["a"],"mappings":"AAFA"})")->find(1, 1, "/"));
}

TEST(SourceMap, AGuardLineIsSkippedAndSourcesAreDecoded) {
  for (const char* text : {")]}'\n{\"sources\":[\"%5Bid%5D/my%20page.ts\"],\"mappings\":\"AAAA\"}",
                           R"(data:application/json,{%22sources%22:["[id]/my page.ts"],"mappings":"AAAA"})"}) {
    const auto map = SourceMap::parse(text);
    ASSERT_TRUE(map) << text;
    EXPECT_EQ(map->find(1, 1, "/app")->file, "/app/[id]/my page.ts");
  }
}

PassedFile map_file(char source, std::size_t segments) {
  std::string text = R"({"sources":[")" + std::string(1, source) + R"("],"mappings":"AAAA)";
  while (segments-- > 0) text += ",CAAA";
  text += R"("})";
  PassedFile file = passed_file(memfd_create("map", 0));
  EXPECT_EQ(write(*file, text.data(), text.size()), static_cast<ssize_t>(text.size()));
  return file;
}

TEST(FileCache, CopiesAreSharedWithinOneUser) {
  FileCache files;
  const auto add = [&files](PassedFile file, uid_t user) {
    return files.add(std::move(file), FileCache::Kind::kSourceMap, user);
  };
  const PassedFile passed = map_file('a', 10);
  const auto first = add(passed, 1);
  EXPECT_EQ(add(passed_file(dup(*passed)), 2), first);
  EXPECT_EQ(add(map_file('a', 10), 1), first);
  EXPECT_NE(add(map_file('a', 10), 2), first);
  EXPECT_NE(add(map_file('b', 10), 1), first);
}

TEST(FileCache, AFileGivesWayOnlyOnceItIsNoLongerUsed) {
  FileCache files(150'000);
  const auto one = files.add(map_file('a', 20'000), FileCache::Kind::kSourceMap, 1);
  const auto other = files.add(map_file('b', 20'000), FileCache::Kind::kSourceMap, 1);
  EXPECT_NE(files.map_of(*one, Instant{100s}), nullptr);
  EXPECT_EQ(files.map_of(*other, Instant{101s}), nullptr);
  EXPECT_NE(files.map_of(*other, Instant{200s}), nullptr);
  EXPECT_EQ(one->loaded_bytes, 0U);
  EXPECT_EQ(files.map_of(*one, Instant{300s})->find(1, 1, "/")->file, "/a");
}

TEST(SourceMap, FindsThePositionAtOrBeforeAColumn) {
  // Line 1: column 1 is line 1, column 11 is line 17, column 21 has no original. Line 3: the second source's line 2.
  const auto map =
      SourceMap::parse(R"({"sourceRoot":"../src","sources":["a.ts","b.ts"],"mappings":"AAAA,UAgBA,U;;ACfA"})");
  ASSERT_TRUE(map);
  EXPECT_EQ(map->find(1, 10, "/app/dist")->line, 1U);
  EXPECT_EQ(map->find(1, 11, "/app/dist")->line, 17U);
  EXPECT_FALSE(map->find(1, 30, "/app/dist"));
  EXPECT_FALSE(map->find(2, 1, "/app/dist"));
  EXPECT_EQ(map->find(3, 5, "/app/dist")->file, "/app/src/b.ts");
  EXPECT_EQ(map->find(3, 5, "/app/dist")->line, 2U);
  for (const char* bad : {"", "[]", R"({"sources":1})", R"({"sources":[],"mappings":"!"})", "data:,?"})
    EXPECT_FALSE(SourceMap::parse(bad)) << bad;
}

}  // namespace
}  // namespace loopscope
