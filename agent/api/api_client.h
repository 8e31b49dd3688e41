#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <stdexcept>

#include "loopscope/v1/service.pb.h"

namespace loopscope {

/// The command line's end of the API. Every method throws, with a message for the user.
class ApiClient {
 public:
  explicit ApiClient(const std::filesystem::path& folder);
  ApiClient(const ApiClient&) = delete;
  ApiClient& operator=(const ApiClient&) = delete;
  ~ApiClient();

  v1::ListLoopsResponse list_loops(const v1::ListLoopsRequest& request);
  v1::ListIncidentsResponse list_incidents(const v1::ListIncidentsRequest& request);
  v1::Incident get_incident(const std::string& id);

  /// Runs until `receive` returns false.
  void stream_spans(const v1::StreamSpansRequest& request,
                    const std::function<bool(const v1::StreamSpansResponse&)>& receive);

 private:
  struct Connection;  // Keeps gRPC's headers out of this one.
  std::unique_ptr<Connection> connection_;
};

}  // namespace loopscope
