#include "loopcore/probe/job_notes.h"

namespace loopcore {
namespace {

using namespace std::chrono_literals;

/// About this many of each kind are noted in each period.
constexpr double kNotesInAPeriod = 8;
constexpr Nanos kQuietPeriod = 10s;
constexpr Nanos kBacklogPeriod = 1s;
constexpr std::uint8_t kMostGenerations = 4;
// Stacks take one part in this many of the loop's time at most, and this much in one go.
constexpr int kNotingOneIn = 100;
constexpr Nanos kNotingAtOnce = 5ms;
constexpr int kMostUnsent = 48;

}  // namespace

JobNotes::~JobNotes() {
  for (Entry& entry : entries_) delete entry.stack.exchange(nullptr);
}

/// How many jobs this one stands for, or zero if it is passed over.
double JobNotes::draw(Rate& rate, Instant at) {
  const auto gap = static_cast<double>((at - std::exchange(rate.last_job, at)).count());
  const double periods = gap * (is_backed_up(at) ? 1.0 / kBacklogPeriod.count() : 1.0 / kQuietPeriod.count());
  rate.recent_jobs = rate.recent_jobs / (1 + periods) + 1;
  const double one_in = std::max(rate.recent_jobs / kNotesInAPeriod, 1.0);
  return static_cast<double>(random_()) * one_in <= std::minstd_rand::max() ? one_in : 0;
}

JobNotes::Note JobNotes::choose(std::size_t kind, Note parent, Instant at) {
  Rate& rate = rates_[kind];
  double weight = draw(rate, at);
  if (parent != 0 && entries_[parent - 1].generation == kMostGenerations) parent = 0;
  if (weight == 0 && parent == 0) return 0;
  const Note note = paid_until_ - at < kNotingAtOnce * kNotingOneIn ? free_note() : 0;
  if (note == 0) return rate.unnoted += weight, 0;
  if (weight > 0) weight += std::exchange(rate.unnoted, 0);

  Entry& entry = entries_[note - 1];
  entry.holders = 1;
  entry.parent = parent;
  entry.generation = parent != 0 ? entries_[parent - 1].generation + 1 : 0;
  if (parent != 0) hold(parent);
  segment::JobNote& shared = segment_.pool.notes[note - 1];
  shared.id = 0;
  shared.parent = parent != 0 ? segment_.pool.notes[parent - 1].id.load() : 0;
  shared.kind = kind;
  shared.weight = static_cast<std::uint64_t>(weight + static_cast<double>(random_()) / std::minstd_rand::modulus);
  shared.thread_nanos = 0;
  shared.id = ++last_id_;
  return note;
}

/// The oldest, which the agent is the most likely to have read.
JobNotes::Note JobNotes::free_note() {
  const auto& notes = segment_.pool.notes;
  Note oldest = 0;
  int unsent = 0;
  for (std::size_t note = 1; note <= entries_.size(); ++note) {
    const Entry& entry = entries_[note - 1];
    unsent += entry.holders > 0 && entry.stack != nullptr ? 1 : 0;
    if (entry.holders == 0 && (oldest == 0 || notes[note - 1].id < notes[oldest - 1].id))
      oldest = static_cast<Note>(note);
  }
  return unsent < kMostUnsent ? oldest : 0;
}

void JobNotes::keep(Note note, std::unique_ptr<StackCopy> stack, Instant at) {
  if (stack) stack->native.header.job = segment_.pool.notes[note - 1].id;
  delete entries_[note - 1].stack.exchange(stack.release());
  // Capped, because a copy that was preempted says nothing about what the next one costs.
  paid_until_ = std::max(paid_until_, at) + std::min<Nanos>(now() - at, 500us) * kNotingOneIn;
}

void JobNotes::release(Note note) {
  while (note != 0 && --entries_[note - 1].holders == 0) note = entries_[note - 1].parent;
  // During a backlog, a job may be over before the agent has asked for its stack.
  for (Entry& entry : std::span(entries_).first(is_backed_up(now()) ? 0 : entries_.size())) {
    if (entry.holders == 0 && entry.stack != nullptr) delete entry.stack.exchange(nullptr);
  }
}

void JobNotes::send() {
  for (Entry& entry : entries_) {
    if (const std::shared_ptr<StackCopy> stack{entry.stack.exchange(nullptr)}) {
      Outbox::defer([stack](const Outbox& outbox) {
        if (stack->has_host_frames || stack->size > 0) return stack->send(outbox);
        send_unexplained(outbox, stack->native.header);
      });
    }
  }
}

}  // namespace loopcore
