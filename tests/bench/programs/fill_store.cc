// Usage: fill_store FOLDER MINUTES. Writes the profile of one loop that was saturated for that long, and two incidents
// for each minute. A day of them fills their store.

#include "agent/api/messages.h"
#include "agent/store/incident_database.h"
#include "agent/store/profile_database.h"
#include "tests/unit/made_up_service.h"

int main(int /*count*/, char** words) try {
  using namespace loopscope;
  auto profile = ProfileDatabase::open_for_writing(words[1]);
  auto incidents = IncidentDatabase::open_for_writing(words[1]);
  const auto loop = std::make_shared<const LoopIdentity>(LoopIdentity{{.service_name = "shop"}});
  MadeUpService service;
  for (int left = std::stoi(words[2]); left > 0; --left) {
    const Instant at = loopcore::now() - left * 1min;
    BusySamples samples;
    std::generate_n(std::back_inserter(samples), 1min / kProfilePeriod, [&] { return service.sample(at); });
    profile.add(samples, {});
    std::vector<v1::Incident> stalls;
    for (const Instant start : {at, at + 30s}) {
      Incident stall{loop, IncidentKind::kStall, start, 200ms, Cause::kCpu, Outcome::kEnded};
      std::generate_n(std::back_inserter(stall.stacks), 24, [&] { return service.sample(at).seen; });
      stall.culprit = stall.stacks.front().stack->front();
      stalls.push_back(to_message(stall));
    }
    incidents.put(stalls, "bench");
  }
  incidents.prune({});
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
