#include "agent/diagnosis/pool_evidence.h"

#include <utility>

#include "agent/profile/blame.h"
#include "agent/profile/few_stacks.h"
#include "loopcore/terms/package.h"

namespace loopscope {
namespace {

// Of the names and stacks that a probe may make up.
constexpr std::size_t kMostKinds = 256;
constexpr std::size_t kMostShares = 512;

const Stack& stack_of(const Submission& job) {
  static const Stack none;
  return job.sample && job.sample->stack ? *job.sample->stack : none;
}

/// A callback may also start work that has nothing to do with its own job. So the library that has submitted the later
/// job must have had a hand in the earlier one. With no library, the two must be of one family.
bool goes_on_with(const Submission& later, const Submission& earlier) {
  const auto package_of = [](const Frame& frame) { return loopcore::package_of(frame.function->file); };
  const Stack& stack = stack_of(later);
  const auto library = std::ranges::find_if(stack, [&](const Frame& it) { return !package_of(it).empty(); });
  if (library == stack.end()) return later.family == earlier.family;
  return std::ranges::count(stack_of(earlier), package_of(*library), package_of) > 0;
}

double sum_of(const auto& shares) {
  double sum = 0;
  for (const auto& [key, share] : shares) sum += share.seconds;
  return sum;
}

}  // namespace

void PoolEvidence::set_waiting(Waiting waiting, Nanos since_last_reading) {
  waiting_ = waiting;
  if (waiting != Waiting::kNothing) waited_ += since_last_reading;
}

void PoolEvidence::add(const std::vector<JobFigures>& present, const PoolReading& news) {
  size_ = std::max(size_, news.size);
  for (const JobFigures& jobs : present) {
    if (!counts(jobs.family) || (jobs_.size() == kMostKinds && !jobs_.contains(jobs.kind))) continue;
    JobFigures& most = jobs_.try_emplace(jobs.kind, JobFigures{jobs.kind, jobs.family}).first->second;
    most.running = std::max(most.running, jobs.running);
    most.queued = std::max(most.queued, jobs.queued);
    most.add({.longest_run = jobs.longest_run, .longest_wait = jobs.longest_wait});
  }
  for (const JobFigures& jobs : news.kinds) {
    const auto known = jobs_.find(jobs.kind);
    if (counts(jobs.family) && known != jobs_.end()) known->second.add({.thread_time = jobs.thread_time});
  }
  for (auto& [kind, submitters] : submitters_)
    std::erase_if(submitters.counted, [](const auto& it) { return it.expired(); });
  std::erase_if(without_stack_, [this](const auto& entry) {
    const auto& [job, thread_time] = entry;
    if (job->sample) submitters_[job->kind].add(job, thread_time);
    return job->sample || job.use_count() == 1;
  });
}

void PoolEvidence::add(const SubmissionRef& job, Nanos thread_time) {
  if (without_stack_.size() == kMostShares) without_stack_.erase(without_stack_.begin());
  if (thread_time > 0ns && counts(job->family) && jobs_.contains(job->kind))
    without_stack_[job] = bounded(without_stack_[job] + thread_time);
}

void PoolEvidence::Submitters::add(const SubmissionRef& job, Nanos thread_time) {
  const Submission* from = job.get();
  while (from != nullptr && !has_own_code(stack_of(*from)))
    from = from->parent && goes_on_with(*job, *from->parent) ? from->parent.get() : nullptr;
  if (from != nullptr && from != job.get() && later_steps.size() < kMostShares) later_steps.insert(job->sample->stack);

  Shares& shares = from != nullptr ? own : others;
  const Submission& submitter = from != nullptr ? *from : *job;
  std::pair key(submitter.sample->stack, submitter.sample->request);
  if (key.second && shares.size() >= kMostShares / 2)
    key.second = Request{key.second->method, "", "", key.second->route};
  if (!key.first || submitter.weight == 0 || (shares.size() == kMostShares && !shares.contains(key))) return;
  shares[key].seconds += seconds(thread_time) * submitter.weight;
  // A job adds its time at each reading, but has one stack.
  shares[key].samples += counted.insert(job).second ? 1 : 0;
}

/// The kind's time is exact, and its samples only say how it is divided. But where they make up very little of it, the
/// jobs that held the threads had no notes, and those that had are their victims.
Nanos PoolEvidence::Submitters::divide(Nanos thread_time, StackTally& tally) const {
  constexpr double kLeastExplained = 0.25;
  Shares rest = others;
  std::erase_if(rest, [this](const auto& entry) { return later_steps.contains(entry.first.first); });
  const double estimate = sum_of(own) + sum_of(rest);
  const double scale = estimate > seconds(thread_time) * kLeastExplained ? seconds(thread_time) / estimate : 1;
  Nanos explained{};
  for (const Shares* shares : {&own, &std::as_const(rest)}) {
    for (const auto& [key, share] : *shares) {
      const auto weight = std::chrono::duration_cast<Nanos>(std::chrono::duration<double>(share.seconds * scale));
      tally.add({.stack = key.first, .weight = weight, .request = key.second}, share.samples);
      explained += weight;
    }
  }
  return explained;
}

void PoolEvidence::describe(Incident& backlog, bool may_blame) const {
  backlog.pool_size = size_;
  StackTally tally;
  for (const auto& [kind, jobs] : jobs_) {
    if (jobs.thread_time == 0ns && jobs.queued == 0 && jobs.longest_wait == 0ns) continue;
    backlog.jobs.push_back(jobs);
    Submitters submitters = submitters_.contains(kind) ? submitters_.at(kind) : Submitters{};
    for (const auto& [job, thread_time] : without_stack_) {
      if (job->sample && job->kind == kind) submitters.add(job, thread_time);
    }
    if (tally.whole() < kLongestTime)
      tally.add({.weight = bounded(jobs.thread_time - submitters.divide(jobs.thread_time, tally))});
  }
  std::ranges::stable_sort(backlog.jobs, std::greater{}, &JobFigures::thread_time);
  if (!may_blame || was_pool_idle(backlog, waited_)) return;

  backlog.stacks = tally.stacks();
  backlog.other_stacks = tally.whole();
  for (const WeightedStack& stack : backlog.stacks) backlog.other_stacks -= stack.weight;
  backlog.blame = blockers(tally, false, 1);
  // In a native stack these are the probe and libuv.
  std::erase_if(backlog.blame, [](const Blocker& it) {
    return it.frame.function->module && it.frame.function->origin != Origin::kOwn;
  });
  for (Blocker& blocker : backlog.blame) blocker.cause = Cause::kBacklog;
  if (!backlog.blame.empty()) backlog.culprit = backlog.blame.front().frame;
  backlog.request = backlog.blame.empty() ? common_request(tally) : backlog.blame.front().request;
  keep_few_stacks(backlog);
}

/// Very many short jobs leave the threads little time for the jobs themselves, so less is asked of them.
bool was_pool_idle(const Incident& backlog, Nanos waited) {
  JobFigures all{};
  for (const JobFigures& jobs : backlog.jobs) all.add(jobs);
  if (all.thread_time == 0ns) return true;
  const double held = seconds(all.thread_time) / seconds(waited);
  return held < (all.queued > 16 * backlog.pool_size
                     ? 0.25
                     : 0.6 * threads_for(backlog.jobs.front().family, backlog.pool_size));
}

}  // namespace loopscope
