#include "agent/diagnosis/pool_use.h"

#include <utility>

namespace loopscope {
namespace {

constexpr Nanos kBackedUpFor = 500ms;
/// A stack is of no use after a full GC, so that of a long job is fetched before anything waits for it.
constexpr Nanos kLongJob = 100ms;
constexpr Nanos kAskEvery = 15ms;
constexpr std::size_t kMostEarlyStacks = 64;
constexpr int kMostGenerations = 8;

}  // namespace

std::shared_ptr<PoolEvidence> PoolUse::gather() {
  auto evidence = std::make_shared<PoolEvidence>();
  gathering_.push_back(evidence);
  return evidence;
}

bool PoolUse::are_lookups_at_limit(std::uint32_t loop_number, const PoolReading& news) const {
  std::uint32_t running = 0;
  const auto add = [&running](const std::vector<JobFigures>& kinds) {
    for (const JobFigures& jobs : kinds) running += jobs.family == JobFamily::kDns ? jobs.running : 0;
  };
  add(news.kinds);
  for (const auto& [number, loop] : loops_) {
    if (number != loop_number) add(loop.kinds);
  }
  return running >= threads_for(JobFamily::kDns, news.size);
}

void PoolUse::observe(std::uint32_t loop_number, const Reading& reading) {
  const PoolReading& news = reading.pool;
  if (news.kinds.empty()) return;
  if (news.longest_wait() >= notable_wait_) backed_up_until_ = reading.at + kBackedUpFor;
  Loop& loop = loops_[loop_number];
  loop.kinds = news.kinds;
  std::vector<std::pair<SubmissionRef, Nanos>> ran;
  ran.reserve(news.notes.size());
  for (const NotedJob& job : news.notes)
    ran.emplace_back(submission_of(loop, job, news.kinds[job.kind]), job.thread_time);

  std::erase_if(gathering_, [](const auto& it) { return it.expired(); });
  if (gathering_.empty()) return;
  std::vector<JobFigures> present;
  for (const auto& [number, each] : loops_) {
    for (const JobFigures& jobs : each.kinds) add_to(present, jobs);
  }
  for (const auto& held : gathering_) {
    const auto evidence = held.lock();
    evidence->add(present, news);
    for (const auto& [job, thread_time] : ran) evidence->add(job, thread_time);
  }
}

SubmissionRef PoolUse::submission_of(Loop& loop, const NotedJob& job, const JobFigures& kind) {
  auto& known = loop.submissions;
  if (const auto found = known.find(job.id); found != known.end()) return found->second;
  SubmissionRef parent = known.contains(job.parent) ? known.at(job.parent) : nullptr;
  int generations = 0;
  for (const Submission* earlier = parent.get(); earlier != nullptr; earlier = earlier->parent.get()) ++generations;
  if (generations >= kMostGenerations) parent = nullptr;
  const auto submission = std::make_shared<Submission>(Submission{kind.kind, kind.family, job.weight, parent});
  if (auto early = loop.early_stacks.extract(job.id)) submission->sample = std::move(early.mapped());
  // The probe has put it in the place of one that is over.
  known.erase(std::exchange(loop.ids_by_place[job.place], job.id));
  return known[job.id] = submission;
}

bool PoolUse::wants_stacks(std::uint32_t loop_number, Instant at) {
  const auto found = loops_.find(loop_number);
  if (found == loops_.end() || found->second.submissions.empty()) return false;
  Loop& loop = found->second;
  const bool has_long_job =
      std::ranges::any_of(loop.kinds, [](const JobFigures& it) { return it.longest_run >= kLongJob; });
  const auto& [newest, job] = *loop.submissions.rbegin();
  // A note shows a moment before its stack is there, so it may have to be asked for twice.
  if (newest != loop.newest) std::tie(loop.newest, loop.asks_left) = std::pair(newest, 3);
  if (job->sample || loop.asks_left == 0 || at - loop.asked_at < kAskEvery || (!has_long_job && at >= backed_up_until_))
    return false;
  --loop.asks_left;
  loop.asked_at = at;
  return true;
}

void PoolUse::add(const Sample& sample) {
  const auto loop = loops_.find(sample.time.loop_number);
  if (loop == loops_.end()) return;
  auto& stacks = loop->second.early_stacks;
  if (const auto found = loop->second.submissions.find(sample.job); found != loop->second.submissions.end()) {
    found->second->sample = sample;
  } else {
    stacks[sample.job] = sample;
    if (stacks.size() > kMostEarlyStacks) stacks.erase(stacks.begin());
  }
}

/// Its stacks may still be on their way, so the one that left before it is forgotten instead.
void PoolUse::loop_left(std::uint32_t loop_number) {
  if (!loops_.contains(loop_number)) return;
  loops_.at(loop_number).kinds.clear();
  if (const auto earlier = std::exchange(last_to_leave_, loop_number)) loops_.erase(*earlier);
}

}  // namespace loopscope
