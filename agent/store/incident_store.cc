#include "agent/store/incident_store.h"

#include <sqlite3.h>

#include <algorithm>

#include "wording/wording.h"

namespace loopscope {

IncidentStore::IncidentStore(const std::filesystem::path& folder, std::string writer, Retention retention,
                             std::function<void(const std::string&)> complain)
    : writer_(std::move(writer)), retention_(retention), complain_(std::move(complain)) {
  try {
    database_ = IncidentDatabase::open_for_writing(folder);
    database_->interrupt_open(writer_);
    database_->prune(retention_);
    reading_ = IncidentDatabase::open_for_reading(folder);
  } catch (const std::exception& error) {
    unusable_ = wording::valid_utf8(error.what());
    complain_(unusable_ + ". Incidents are kept in memory only");
    database_ = IncidentDatabase::in_memory();
  }
  thread_ = std::jthread(std::bind_front(&IncidentStore::run, this));
}

void IncidentStore::add(const v1::Incident& incident) {
  const std::lock_guard lock(mutex_);
  if (incident.state() == "open") {
    // A new verdict is written at once. Otherwise only its length has changed, which is written ever more rarely.
    const std::string verdict = incident.group() + incident.cause();
    const Instant at = loopcore::now();
    Written& written = open_[incident.id()];
    if (written.verdict == verdict &&
        seconds(at - written.at) < std::clamp(incident.duration_seconds() / 10, 0.25, 10.0))
      return;
    written = {at, verdict};
  } else {
    open_.erase(incident.id());
  }
  unwritten_[incident.id()].incident = incident;
  make_room();
  if (!std::exchange(has_news_, true)) changed_.notify_all();
}

void IncidentStore::describe(v1::AgentHealth& health) {
  const std::lock_guard lock(mutex_);
  health.set_store_problem(unusable_.empty() ? failing_ : unusable_);
  health.set_dropped_incidents(dropped_);
}

bool IncidentStore::wait_for_writes(std::uint64_t& seen, Nanos patience) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, patience, [&] { return writes_ != seen; });
  return std::exchange(seen, writes_) != writes_;
}

/// The shortest go first.
void IncidentStore::make_room() {
  for (; unwritten_.size() > kMostUnwritten; ++dropped_) {
    unwritten_.erase(std::ranges::min_element(
        unwritten_, {}, [](const auto& entry) { return entry.second.incident.duration_seconds(); }));
  }
}

void IncidentStore::run(const std::stop_token& stop) {
  // A few writes come at once. In a storm of stalls each then takes what has piled up, since its commit is most of its
  // cost.
  constexpr Nanos kWriteEvery = 100ms;
  constexpr int kWritesAtOnce = 8;
  Instant paid_until;
  std::unique_lock lock(mutex_);
  for (bool was_last = false; !was_last;) {
    // It also wakes now and then with nothing to write, for old incidents to expire.
    changed_.wait_for(lock, stop, failing_.empty() ? Nanos{10min} : 1s, [this] { return has_news_; });
    paid_until = std::max(paid_until, loopcore::now() - kWritesAtOnce * kWriteEvery) + kWriteEvery;
    changed_.wait_for(lock, stop, paid_until - loopcore::now(), [] { return false; });
    was_last = stop.stop_requested();
    has_news_ = false;
    Batch batch = std::exchange(unwritten_, {});

    lock.unlock();
    const std::string failure = write(batch);
    lock.lock();
    if (!failure.empty() && failure != failing_) complain_(failure);
    failing_ = failure;
    dropped_ += std::erase_if(batch, [](const auto& entry) { return entry.second.failures >= kMostFailures; });
    unwritten_.merge(batch);
    make_room();
    ++writes_;
    changed_.notify_all();
    if (!failure.empty()) changed_.wait_for(lock, stop, 100ms, [] { return false; });
  }
}

/// Leaves in `batch` what could not be written, and says why.
std::string IncidentStore::write(Batch& batch) {
  std::vector<v1::Incident> incidents;
  for (const auto& [id, unwritten] : batch) incidents.push_back(unwritten.incident);
  std::optional<Failure> failure = attempt([&] { database_->put(incidents, writer_); });
  if (!failure) batch.clear();

  // One by one, so that a bad one holds up no other.
  bool took_any = false;
  for (auto entry = batch.begin(); entry != batch.end() && !failure->is_locked;) {
    const std::optional<Failure> own = attempt([&] { database_->put({&entry->second.incident, 1}, writer_); });
    took_any |= !own;
    if (own) failure = own;
    entry = own ? std::next(entry) : batch.erase(entry);
  }
  for (auto& [id, unwritten] : batch) unwritten.failures += took_any && !failure->is_full_disk ? 1 : 0;
  const std::optional<Failure> pruning = attempt([this] { database_->prune(retention_); });
  if (batch.empty()) failure = pruning;
  return failure ? wording::valid_utf8("cannot store incidents: " + failure->why) : "";
}

std::optional<IncidentStore::Failure> IncidentStore::attempt(const std::function<void()>& change) try {
  const std::lock_guard lock(database_mutex_);
  change();
  return std::nullopt;
} catch (const SQLite::Exception& error) {
  return Failure{error.what(), error.getErrorCode() == SQLITE_FULL, error.getErrorCode() == SQLITE_BUSY};
} catch (const std::exception& error) {
  return Failure{error.what()};
}

}  // namespace loopscope
