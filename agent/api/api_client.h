#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <stop_token>

#include "agent/core/loop.h"
#include "loopscope/v1/service.pb.h"

namespace loopscope {

/// The command line's end of the API. Every method throws, with a message for the user.
class ApiClient {
 public:
  explicit ApiClient(const std::filesystem::path& folder);

  v1::ListLoopsResponse list_loops(const LoopFilter& which);
  std::vector<v1::Loop> attached_loops(const LoopFilter& which);
  v1::ListIncidentsResponse list_incidents(const v1::ListIncidentsRequest& request);
  v1::BusyProfile get_profile(const v1::GetProfileRequest& request);
  v1::Incident get_incident(const std::string& id);

  /// These run until another thread says stop, which it may do before they have begun.
  void stream_spans(const LoopFilter& which, Nanos min_duration,
                    const std::function<void(const v1::StreamSpansResponse&)>& receive, std::stop_token stop = {});
  void stream_stacks(const LoopFilter& which, const std::function<void(const v1::ProfileReport&)>& receive,
                     std::stop_token stop);

 private:
  struct Connection;  // Keeps gRPC's headers out of this one.
  std::shared_ptr<const Connection> connection_;
};

}  // namespace loopscope
