#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "agent/diagnosis/pool_detector.h"
#include "agent/profile/stack_table.h"

namespace loopscope {
namespace {

using testing::HasSubstr;

/// Feeds a detector a reading every 10 ms, of a pool of four threads in which fs.stat jobs have to wait.
class BacklogTest : public testing::Test {
 protected:
  struct Note {
    std::uint64_t id;
    Nanos thread_time;
    std::vector<Function> stack;
    std::uint64_t parent = 0;
  };

  Incident backlog(const JobFigures& holder, const std::vector<Note>& notes) {
    for (int tick = 1; tick <= 30; ++tick) {
      Reading reading{.at = Instant{1s} + tick * 10ms};
      reading.pool = {
          4, {holder, {.kind = "fs.stat", .family = JobFamily::kFile, .queued = 9, .longest_wait = tick * 10ms}}};
      for (const Note& note : notes)
        reading.pool.notes.push_back({note.id, note.id, note.parent, 0, 1, note.thread_time});
      detector_.observe(reading, lifecycle_);
      for (const Note& note : notes) {
        Stack stack;
        for (const Function& function : note.stack) stack.push_back({std::make_shared<const Function>(function), 1});
        use_.add({.stack = stacks_.intern(stack), .job = note.id});
      }
    }
    std::vector<Incident> incidents;
    lifecycle_.report(Instant{2s}, true, incidents);
    return incidents.at(0);
  }

  static JobFigures holding(std::uint32_t threads, const char* kind, JobFamily family) {
    return {kind, family, threads, 0, threads * 10ms, 200ms};
  }
  static std::string culprit_of(const Incident& it) { return it.culprit ? it.culprit->function->name : ""; }

 private:
  StackTable stacks_;
  PoolUse use_{10ms};
  Lifecycle lifecycle_;
  PoolDetector detector_{std::make_shared<const LoopIdentity>(), 100ms, use_};
};

const Function kSignUp{"signUp", "/app/users.js"};
const Function kHash{"hash", "/app/node_modules/bcrypt/bcrypt.js"};

TEST_F(BacklogTest, AVictimIsNotBlamedForHoldersOfItsKindThatHaveNoNote) {
  const Incident incident = backlog(holding(4, "fs.open", JobFamily::kFile), {{1, 20us, {kSignUp}}});
  EXPECT_THAT(incident.summary, HasSubstr("fs.open jobs held 4 of its 4 threads"));
  EXPECT_EQ(culprit_of(incident), "");
}

TEST_F(BacklogTest, ALibrarysLaterStepGoesToTheLineThatBeganIt) {
  EXPECT_EQ(
      culprit_of(backlog(holding(4, "bcrypt", JobFamily::kAddon), {{1, 0ms, {kHash, kSignUp}}, {2, 40ms, {kHash}, 1}})),
      "signUp");
}

TEST_F(BacklogTest, AnotherLibrarysJobFromTheSameCallbackDoesNot) {
  const Function gzip{"gzip", "/app/node_modules/compression/index.js"};
  EXPECT_EQ(culprit_of(backlog(holding(4, "zlib", JobFamily::kCompression),
                               {{1, 0ms, {kHash, kSignUp}}, {2, 40ms, {gzip}, 1}})),
            "gzip");
}

TEST_F(BacklogTest, OneJobAmongFreeThreadsIsNotToBlame) {
  const Incident incident = backlog(holding(1, "bcrypt", JobFamily::kAddon), {{1, 10ms, {kSignUp}}});
  EXPECT_THAT(incident.summary, HasSubstr("no code is to blame"));
  EXPECT_EQ(culprit_of(incident), "");
}

}  // namespace
}  // namespace loopscope
