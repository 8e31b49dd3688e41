#include "agent/store/incident_store.h"

namespace loopscope {

using namespace std::chrono_literals;

IncidentStore::IncidentStore(const std::filesystem::path& folder, std::string writer, Retention retention,
                             std::function<void(const std::string&)> complain)
    : writer_(std::move(writer)), retention_(retention), complain_(std::move(complain)) {
  try {
    database_ = IncidentDatabase::open_for_writing(folder);
    database_->interrupt_open(writer_);
    database_->put({}, writer_, retention_);
  } catch (const std::exception& error) {
    unusable_ = valid_utf8(error.what());
    complain_(unusable_ + ". Incidents are kept in memory only");
    database_ = IncidentDatabase::in_memory();
  }
  thread_ = std::thread([this] { run(); });
}

IncidentStore::~IncidentStore() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void IncidentStore::incident_seen(const v1::Incident& incident) {
  const std::lock_guard lock(mutex_);
  if (incident.state() == "open") {
    // A new verdict is written at once. Otherwise only its length has changed, which is written ever more rarely.
    const std::string verdict = incident.cause() + incident.culprit().function() + incident.culprit().file();
    const Instant at = loopcore::now();
    Written& written = open_[incident.id()];
    if (written.verdict == verdict &&
        seconds(at - written.at) < std::clamp(incident.duration_seconds() / 10, 0.25, 10.0))
      return;
    written = {at, verdict};
  } else {
    open_.erase(incident.id());
  }
  if (unwritten_.size() >= kMostUnwritten && !unwritten_.contains(incident.id())) return;
  unwritten_[incident.id()] = incident;
  changed_.notify_all();
}

void IncidentStore::describe(v1::AgentHealth& health) {
  const std::lock_guard lock(mutex_);
  health.set_store_problem(unusable_.empty() ? failing_ : unusable_);
}

bool IncidentStore::wait_for_writes(std::uint64_t& seen, Nanos patience) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, patience, [&] { return writes_ != seen; });
  return std::exchange(seen, writes_) != writes_;
}

void IncidentStore::run() {
  std::unique_lock lock(mutex_);
  for (bool was_last = false; !was_last;) {
    // It also wakes now and then with nothing to write, for old incidents to expire.
    changed_.wait_for(lock, 10min, [this] { return is_stopping_ || !unwritten_.empty(); });
    was_last = is_stopping_;
    std::vector<v1::Incident> batch;
    for (auto& [id, incident] : std::exchange(unwritten_, {})) batch.push_back(std::move(incident));

    lock.unlock();
    const std::optional<std::string> failure = write(batch);
    lock.lock();
    if (failure && *failure != failing_) complain_(*failure);
    failing_ = failure.value_or("");
    if (failure) {
      for (v1::Incident& incident : batch) {
        if (unwritten_.size() < kMostUnwritten) unwritten_.try_emplace(incident.id(), incident);
      }
      changed_.wait_for(lock, 1s, [this] { return is_stopping_; });
    } else {
      ++writes_;
      changed_.notify_all();
    }
  }
}

std::optional<std::string> IncidentStore::write(const std::vector<v1::Incident>& incidents) try {
  const std::lock_guard lock(database_mutex_);
  database_->put(incidents, writer_, retention_);
  return std::nullopt;
} catch (const std::exception& error) {
  return valid_utf8(std::string("cannot store incidents: ") + error.what());
}

}  // namespace loopscope
