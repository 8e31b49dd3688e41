#include "agent/ingest/pool_reader.h"

#include <span>

namespace loopscope {
namespace {

/// So that the sum over all kinds and loops cannot wrap.
constexpr std::uint64_t kMostJobs = 1U << 25U;

Nanos duration_of(const segment::Word& untrusted) {
  return Nanos{std::min<std::uint64_t>(untrusted, kLongestTime.count())};
}

/// Returns by how much.
Nanos raise(Nanos& total, Nanos present) {
  const Nanos before = std::exchange(total, std::max(total, bounded(present)));
  return total - before;
}

}  // namespace

PoolReader::PoolReader(Watch& untrusted, Instant attached_at, Nanos clock_ahead)
    : attached_at_(attached_at), clock_ahead_(clock_ahead), has_past_(untrusted.kinds_in_use > 0) {
  // Nothing says when those waits were.
  for (segment::JobCounts& counts : std::span(untrusted.counts).first(has_past_ ? Watch::kKinds : 0))
    counts.longest_wait = 0ns;
}

void PoolReader::read(Watch& untrusted, Instant at, PoolReading& reading) {
  reading.notes.clear();
  if (!read_counts(untrusted, at, reading)) return;
  reading.size = static_cast<std::uint32_t>(std::min<std::uint64_t>(untrusted.size, Watch::kThreads));

  // Finished time is read before running time, so a job that ends in between is missed for now, and not counted twice.
  Notes notes;
  std::ranges::transform(untrusted.notes, notes.begin(), [](const auto& it) {
    return Note{it.id, duration_of(it.thread_nanos)};
  });
  read_threads(untrusted, at, reading, notes);
  for (std::size_t index = 0; index < kinds_.size(); ++index) {
    Nanos& time = reading.kinds[index].thread_time;
    time = raise(kinds_[index].thread_time, kinds_[index].finished + time);
  }
  read_notes(untrusted, notes, reading);
  if (!std::exchange(has_past_, false)) return;
  for (JobFigures& jobs : reading.kinds) jobs.thread_time = {};
  for (NotedJob& job : reading.notes) job.thread_time = {};
}

/// False if no job has been in the pool since the last reading.
bool PoolReader::read_counts(Watch& untrusted, Instant at, PoolReading& reading) {
  // A kind is shown only once it has its name, which never changes.
  while (kinds_.size() < std::min<std::uint64_t>(untrusted.kinds_in_use, Watch::kKinds)) {
    const segment::JobLabel& label = untrusted.labels[kinds_.size()];
    const JobFamily family = label.family;
    if (family == JobFamily::kUnknown) break;
    reading.kinds.push_back({text_of(label.name), std::min(family, JobFamily::kOther)});
    kinds_.emplace_back();
  }
  bool is_active = false;
  for (std::size_t index = 0; index < kinds_.size(); ++index) {
    segment::JobCounts& counts = untrusted.counts[index];
    JobFigures& jobs = reading.kinds[index];
    Kind& kind = kinds_[index];
    // In this order, a job that starts meanwhile does not seem to be waiting.
    const std::uint64_t submitted = counts.submitted;
    const std::uint64_t started = counts.started;
    const std::uint64_t gone = started + counts.cancelled;
    const Nanos finished = duration_of(counts.thread_nanos);
    is_active |= submitted > gone || jobs.running > 0 || started != kind.started || finished != kind.finished;
    kind.started = started;
    kind.finished = finished;
    jobs.queued = static_cast<std::uint32_t>(std::min(submitted - std::min(submitted, gone), kMostJobs));
    jobs.running = 0;
    jobs.thread_time = jobs.longest_run = {};
    jobs.longest_wait = std::max(counts.longest_wait.load() != 0ns ? bounded(counts.longest_wait.exchange({})) : 0ns,
                                 jobs.queued > 0 ? bounded(at - agents_time(counts.waiting_since, clock_ahead_)) : 0ns);
  }
  return is_active;
}

void PoolReader::read_threads(const Watch& untrusted, Instant at, PoolReading& reading, Notes& notes) const {
  for (const auto& thread :
       std::span(untrusted.threads).first(std::min<std::uint64_t>(untrusted.threads_in_use, Watch::kThreads))) {
    const segment::RunningJob job = thread;
    if (job.kind == 0 || job.kind > kinds_.size()) continue;
    const Nanos age = bounded(at - attached_at_ - std::chrono::microseconds{job.since});
    reading.kinds[job.kind - 1].add({.running = 1, .thread_time = age, .longest_run = age});
    if (job.note != 0 && job.note <= notes.size())
      raise(notes[job.note - 1].thread_time, notes[job.note - 1].thread_time + age);
  }
}

void PoolReader::read_notes(const Watch& untrusted, const Notes& notes, PoolReading& reading) {
  notes_.resize(Watch::kNotes);
  for (std::size_t index = 0; index < Watch::kNotes; ++index) {
    const segment::JobNote& note = untrusted.notes[index];
    NotedJob job{index, notes[index].id, note.parent, note.kind, narrowed(note.weight), {}};
    if (job.id == 0 || job.id != note.id || job.kind >= kinds_.size()) continue;
    const bool is_new = job.id != notes_[index].id;
    if (is_new) notes_[index] = {job.id};
    job.thread_time = raise(notes_[index].thread_time, notes[index].thread_time);
    if (is_new || job.thread_time > 0ns) reading.notes.push_back(job);
  }
  std::ranges::sort(reading.notes, {}, &NotedJob::id);
}

std::vector<JobFigures> PoolReader::totals(const PoolReading& reading) const {
  std::vector<JobFigures> totals;
  for (std::size_t index = 0; index < kinds_.size(); ++index) {
    JobFigures jobs = reading.kinds[index];
    jobs.thread_time = kinds_[index].thread_time;
    add_to(totals, jobs);
  }
  return totals;
}

}  // namespace loopscope
