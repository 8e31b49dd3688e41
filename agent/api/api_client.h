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

  /// These run until cancel_stream(). A client can run one stream in its life.
  void stream_spans(const v1::StreamSpansRequest& request,
                    const std::function<void(const v1::StreamSpansResponse&)>& receive);
  void stream_stacks(const v1::ListLoopsRequest& request, const std::function<void(const v1::ProfileReport&)>& receive);
  /// From any thread, even before the stream has begun.
  void cancel_stream();

 private:
  struct Connection;  // Keeps gRPC's headers out of this one.
  std::unique_ptr<Connection> connection_;
};

}  // namespace loopscope
